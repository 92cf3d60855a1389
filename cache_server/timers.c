#include "cache_server/timers.h"

#include <event2/event.h>

#include "base/clock.h"
#include "cache_server/log.h"
#include "cache_server/pressure.h"
#include "cache_server/spill_directory.h"

static const struct timeval sync_interval = { .tv_usec = 500000 };

static void on_idle(evutil_socket_t fd, short what, void *argument)
{
    server *self = argument;
    log_write(LOG_INFO, "stopping after %d s without clients", self->options.idle_timeout);
    event_base_loopbreak(self->events);
}

static void on_sync(evutil_socket_t fd, short what, void *argument)
{
    server *self = argument;
    if (!spill_directory_sync(self) || self->clients > 0)
        event_add(self->sync_timer, &sync_interval);
}

static void on_watch(evutil_socket_t fd, short what, void *argument)
{
    server *self = argument;
    int64_t wait = pressure_relieve(self);
    if (wait >= 0)
        event_add(self->watch_timer,
                  &(struct timeval){ wait / FL_SECOND, wait % FL_SECOND / FL_MICROSECOND });
}

fl_status timers_create(server *self, fl_error *err)
{
    self->idle_timer = evtimer_new(self->events, on_idle, self);
    self->sync_timer = evtimer_new(self->events, on_sync, self);
    self->watch_timer = evtimer_new(self->events, on_watch, self);
    if (!self->idle_timer || !self->sync_timer || !self->watch_timer)
        return fl_fail_memory(err);
    timers_update(self);
    return FL_OK;
}

void timers_update(server *self)
{
    /* Somebody expects a session's ID to keep working. Only with --persist does it outlive the server. */
    bool is_needed = self->clients > 0 || (self->session_count > 0 && !self->options.persist);
    if (self->options.idle_timeout && !is_needed)
        event_add(self->idle_timer, &(struct timeval){ .tv_sec = self->options.idle_timeout });
    else
        event_del(self->idle_timer);
    if (self->options.persist && self->clients > 0 && !evtimer_pending(self->sync_timer, NULL))
        event_add(self->sync_timer, &sync_interval);
    if (self->clients > 0 && !evtimer_pending(self->watch_timer, NULL))
        event_add(self->watch_timer, &(struct timeval){ .tv_usec = 10000 });
}

void timers_free(server *self)
{
    if (self->idle_timer)
        event_free(self->idle_timer);
    if (self->sync_timer)
        event_free(self->sync_timer);
    if (self->watch_timer)
        event_free(self->watch_timer);
}
