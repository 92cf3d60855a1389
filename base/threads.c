#include "base/threads.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/dialect.h"
#include "base/numbers.h"

typedef struct launch {
    void *(*run)(void *);
    void *argument;
    fl_dialect dialect;
} launch;

static void *begin(void *owned)
{
    launch self = *(launch *)owned;
    free(owned);
    fl_use_dialect(self.dialect);
    return self.run(self.argument);
}

fl_status fl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, fl_error *err)
{
    launch *owned = malloc(sizeof *owned);
    if (!owned)
        return fl_fail_memory(err);
    *owned = (launch){ run, argument, fl_current_dialect() };
    sigset_t all, previous;
    sigfillset(&all);
    /* These go to the thread that causes them. Blocked, they would bypass the host's handler. */
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    for (size_t i = 0; i < FL_COUNT_OF(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int number = pthread_create(thread, NULL, begin, owned);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (number == 0)
        return FL_OK;
    free(owned);
    return fl_fail(err, FL_ERR_IO, "cannot start a thread: %s; use fewer workers", fl_strerror(number));
}

typedef struct loop {
    _Atomic int64_t next;
    int64_t count;
    void (*run)(void *, int64_t);
    void *argument;
} loop;

static void *run_loop(void *argument)
{
    loop *shared = argument;
    for (int64_t index; (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
        shared->run(shared->argument, index);
    return NULL;
}

void fl_parallel_for(int threads, int64_t count, void (*run)(void *argument, int64_t index), void *argument)
{
    loop shared = { .count = count, .run = run, .argument = argument };
    pthread_t helpers[63];
    int64_t wanted = FL_MIN(FL_MIN(threads, count) - 1, (int64_t)FL_COUNT_OF(helpers)), started = 0;
    while (started < wanted && fl_thread_start(&helpers[started], run_loop, &shared, NULL) == FL_OK)
        started++;
    run_loop(&shared);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

typedef struct trial {
    fl_status (*run)(void *, int64_t, fl_error *);
    void *argument;
    fl_error *err;
    _Atomic int64_t first_failed;
    pthread_mutex_t lock;
    fl_status status;
} trial;

static void try_one(void *argument, int64_t index)
{
    trial *shared = argument;
    fl_error error;
    fl_status status = index < shared->first_failed ? shared->run(shared->argument, index, &error) : FL_OK;
    if (status == FL_OK)
        return;
    pthread_mutex_lock(&shared->lock);
    if (index < shared->first_failed) {
        shared->first_failed = index;
        shared->status = status;
        if (shared->err)
            *shared->err = error;
    }
    pthread_mutex_unlock(&shared->lock);
}

fl_status fl_parallel_try(int threads, int64_t count,
                          fl_status (*run)(void *argument, int64_t index, fl_error *err), void *argument,
                          fl_error *err)
{
    trial shared = { run, argument, err, count, PTHREAD_MUTEX_INITIALIZER };
    fl_parallel_for(threads, count, try_one, &shared);
    return shared.status;
}

static atomic_uint fork_generation;

static void count_fork(void)
{
    fork_generation++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned fl_fork_generation(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return fork_generation;
}
