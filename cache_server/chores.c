#include "cache_server/chores.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/threads.h"

static void do_chore(chores *worker, int fd)
{
    if (worker->flushes)
        fdatasync(fd);
    close(fd);
    worker->pending--;
}

static void *run(void *argument)
{
    chores *worker = argument;
    int fd;
    while (TEMP_FAILURE_RETRY(read(worker->queue[0], &fd, sizeof fd)) == sizeof fd)
        do_chore(worker, fd);
    return NULL;
}

fl_status chores_start(chores *worker, bool flushes, fl_error *err)
{
    worker->flushes = flushes;
    if (pipe2(worker->queue, O_CLOEXEC) != 0)
        return fl_fail(err, FL_ERR_IO, "cannot make a pipe: %s", fl_strerror(errno));
    fl_status status = fl_thread_start(&worker->thread, run, worker, err);
    worker->running = status == FL_OK;
    return status;
}

void chores_add(chores *worker, int fd)
{
    if (fd < 0)
        return;
    worker->pending++;
    if (!worker->running || TEMP_FAILURE_RETRY(write(worker->queue[1], &fd, sizeof fd)) != sizeof fd)
        do_chore(worker, fd);
}

void chores_finish(chores *worker)
{
    if (!worker->running)
        return;
    close(worker->queue[1]);
    pthread_join(worker->thread, NULL);
    close(worker->queue[0]);
    worker->running = false;
}
