/* The cache server. `cache_admin --start` runs it, and so does a job that finds none. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/event.h>

#include "cache_server/announce.h"
#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/listener.h"
#include "cache_server/log.h"
#include "cache_server/metrics.h"
#include "cache_server/port_lock.h"
#include "cache_server/process.h"
#include "cache_server/spill_directory.h"
#include "cache_server/timers.h"

static void on_signal(evutil_socket_t number, short what, void *events)
{
    log_write(LOG_INFO, "stopping on signal %d", number);
    event_base_loopbreak(events);
}

static void on_libevent_message(int severity, const char *message)
{
    log_write(severity >= EVENT_LOG_WARN ? LOG_WARNING : LOG_DEBUG, "libevent: %s", message);
}

/* Clients move the rows, so the worker count is only reported, by MindSpore's rules. */
static void settle_options(server *self)
{
    fl_command_line *options = &self->options;
    int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    if (options->workers > 2 * cpus)
        fl_error_set(&self->warnings[self->warning_count++],
                     "the number of workers is cut from %d to %d, twice the CPUs", options->workers,
                     2 * cpus);
    options->workers = options->workers ? FL_MIN(options->workers, 2 * cpus) : FL_MAX(cpus / 2, 1);
    self->memory_allowed = budget_memory_allowance(options);
    if (options->memory > self->memory_allowed)
        fl_error_set(&self->warnings[self->warning_count++],
                     "--memory is cut from %s to %s, the limit of the machine or cgroup",
                     fl_size_text(options->memory).text, fl_size_text(self->memory_allowed).text);
}

static fl_status start(server *self, fl_error *err)
{
    settle_options(self);
    process_offer_to_oom_killer();
    fl_status status = FL_OK;
    if (self->options.spill_directory)
        status = spill_directory_open(self, err);
    if (status == FL_OK)
        status = chores_start(&self->closer, false, err);
    if (status == FL_OK && self->options.persist)
        status = chores_start(&self->syncer, true, err);
    if (status == FL_OK)
        status = timers_create(self, err);
    if (status == FL_OK && self->options.metrics_port)
        status = metrics_listen(self, err);
    return status == FL_OK ? listener_open(self, err) : status;
}

/* Accepts a half-started server. */
static void finish(server *self)
{
    listener_close(self);
    metrics_close(self);
    timers_free(self);
    if (self->catalogue_is_stale)
        catalogue_save(self);
    while (self->cache_count > 0)
        cache_drop(self, self->caches[0], FL_RETIRED_STOPPED);
    chores_finish(&self->syncer);
    chores_finish(&self->closer);
    spill_directory_close(self);
}

/* `starter` is -1 in the foreground. */
static fl_status serve(server *self, int starter, fl_error *err)
{
    event_set_log_callback(on_libevent_message);
    self->events = event_base_new();
    if (!self->events)
        return fl_fail(err, FL_ERR_IO, "cannot make an event loop; check `ulimit -n`");
    static const int stop_signals[] = { SIGTERM, SIGINT };
    struct event *handlers[FL_COUNT_OF(stop_signals)];
    fl_status status = FL_OK;
    for (size_t i = 0; i < FL_COUNT_OF(handlers); i++) {
        handlers[i] = evsignal_new(self->events, stop_signals[i], on_signal, self->events);
        if (!handlers[i] || event_add(handlers[i], NULL) != 0)
            status = fl_fail_memory(err);
    }
    if (status == FL_OK)
        status = start(self, err);
    if (status == FL_OK) {
        announce_start(self);
        if (starter >= 0)
            process_release_starter(starter);
        if (event_base_dispatch(self->events) < 0)
            status = fl_fail(err, FL_ERR_IO, "the event loop failed");
    }
    finish(self);
    for (size_t i = 0; i < FL_COUNT_OF(handlers); i++)
        if (handlers[i])
            event_free(handlers[i]);
    event_base_free(self->events);
    return status;
}

static fl_status run(server *self, char *const *arguments, fl_error *err)
{
    const fl_command_line *options = &self->options;
    int starter = -1;
    fl_status status = fl_command_line_parse(arguments, &self->options, err);
    if (status != FL_OK)
        return status;
    if (options->command == FL_COMMAND_VERSION) {
        puts("feedline " FL_VERSION);
        return FL_OK;
    }
    if (options->command != FL_COMMAND_START)
        return fl_fail(err, FL_ERR_USAGE,
                       "cache_server is run by `cache_admin --start`; see `cache_admin --help`");
    process_clean_up_inheritance();
    status = fl_runtime_files_find(options->port, &self->files, err);
    if (status == FL_OK && !options->foreground)
        status = process_detach(&starter, err);
    if (status == FL_OK)
        status = port_lock_take(self, err);
    if (status != FL_OK)
        return status;
    log_open(&self->files, options->log_level, options->foreground);
    status = serve(self, starter, err);
    port_lock_release(self);
    return status;
}

int main(int argc, char **argv)
{
    static server self;
    self.spill_fd = -1;
    fl_error err;
    if (run(&self, argv + 1, &err) == FL_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", err.message);
    return EXIT_FAILURE;
}
