#include "cache_server/sessions.h"

#include <inttypes.h>

#include "cache_server/log.h"

static size_t place_of(const uint32_t *ids, size_t count, uint32_t id)
{
    size_t place = 0;
    while (place < count && ids[place] != id)
        place++;
    return place;
}

bool session_exists(const server *self, uint32_t id)
{
    return place_of(self->sessions, self->session_count, id) < self->session_count;
}

bool session_add(server *self, uint32_t id)
{
    if (self->session_count == FL_MAX_SESSIONS)
        return false;
    self->sessions[self->session_count++] = id;
    return true;
}

bool session_remove(server *self, uint32_t id)
{
    size_t place = place_of(self->sessions, self->session_count, id);
    if (place == self->session_count)
        return false;
    self->sessions[place] = self->sessions[--self->session_count];
    self->dropped_sessions[self->dropped_count++ % FL_COUNT_OF(self->dropped_sessions)] = id;
    return true;
}

bool session_revive(server *self, uint32_t id)
{
    const size_t remembered = FL_COUNT_OF(self->dropped_sessions);
    if (self->has_earlier_sessions || place_of(self->dropped_sessions, remembered, id) < remembered ||
        !session_add(self, id))
        return false;
    log_write(LOG_INFO, "made session %" PRIu32 " anew, for a job that has outlived its server", id);
    self->catalogue_is_stale = true;
    return true;
}

void session_refuse(connection *peer, uint32_t id)
{
    connection_refuse(peer, FL_REPLY_REFUSED,
                      "session %" PRIu32
                      " is not found on the cache server on port %d; see `cache_admin --list_sessions`, "
                      "or make one with `cache_admin -g`",
                      id, peer->server->options.port);
}
