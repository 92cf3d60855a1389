#include "cache_server/requests.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <event2/event.h>

#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/log.h"
#include "cache_server/report.h"
#include "cache_server/spill_file.h"
#include "cache_server/streams.h"
#include "cache_server/timers.h"

static uint32_t *find_session(server *self, uint32_t id)
{
    for (size_t i = 0; i < self->session_count; i++)
        if (self->sessions[i] == id)
            return &self->sessions[i];
    return NULL;
}

static void refuse_session(connection *peer, uint32_t id)
{
    connection_refuse(peer, FL_REPLY_REFUSED,
                      "session %" PRIu32
                      " is not found on the cache server on port %d; see `cache_admin --list_sessions`, "
                      "or make one with `cache_admin -g`",
                      id, peer->server->options.port);
}

static void create_session(connection *peer)
{
    server *self = peer->server;
    if (self->session_count == FL_MAX_SESSIONS) {
        connection_refuse(peer, FL_REPLY_NO_ROOM,
                          "the server has its limit of %d sessions; drop some with -d", FL_MAX_SESSIONS);
        return;
    }
    uint32_t id = FL_DEFAULT_SESSION;
    while (id == FL_DEFAULT_SESSION || find_session(self, id))
        evutil_secure_rng_get_bytes(&id, sizeof id);
    self->sessions[self->session_count++] = id;
    catalogue_save(self);
    timers_update(self);
    log_write(LOG_INFO, "created session %" PRIu32, id);
    connection_reply(peer, FL_REPLY_DONE, &id, sizeof id);
}

static void destroy_session(connection *peer)
{
    server *self = peer->server;
    uint32_t id = peer->body.session, *place = find_session(self, id);
    bool found = place != NULL;
    if (place)
        *place = self->sessions[--self->session_count];
    for (size_t i = self->cache_count; i-- > 0;) {
        cache *item = self->caches[i];
        if (item->identity.session != id)
            continue;
        found = true;
        connections_retire(self, item, FL_RETIRED_DESTROYED);
        budget_drop(self, item);
    }
    if (!found) {
        refuse_session(peer, id);
        return;
    }
    catalogue_save(self);
    budget_reconsider(self);
    timers_update(self);
    log_write(LOG_INFO, "dropped session %" PRIu32, id);
    connection_reply(peer, FL_REPLY_DONE, NULL, 0);
}

static void prune(connection *peer)
{
    server *self = peer->server;
    fl_prune_reply freed = { 0 };
    for (size_t i = self->cache_count; i-- > 0;) {
        cache *item = self->caches[i];
        if (item->clients > 0)
            continue;
        freed.caches++;
        freed.memory_bytes += cache_reserved_bytes(item, FL_TIER_MEMORY);
        freed.disk_bytes += cache_reserved_bytes(item, FL_TIER_DISK);
        budget_drop(self, item);
    }
    catalogue_save(self);
    budget_reconsider(self);
    log_write(LOG_INFO, "pruned %" PRIu64 " idle caches", freed.caches);
    connection_reply(peer, FL_REPLY_DONE, &freed, sizeof freed);
}

/* Half of the descriptors are kept for connections, so that the server can always be reached. */
static size_t most_caches(void)
{
    size_t affordable = (size_t)sysconf(_SC_OPEN_MAX) / 2 / FL_MAX_DESCRIPTORS;
    return FL_MIN(affordable, FL_MAX_CACHES);
}

/* A third of the descriptors. That leaves some for streams, for cache_admin and for refusing clients. */
static size_t most_clients(void)
{
    return (size_t)sysconf(_SC_OPEN_MAX) / 3;
}

static cache *create_cache(server *self, const fl_open_request *request)
{
    if (self->cache_count >= most_caches() && !budget_drop_one(self))
        return NULL;
    cache_identity identity = { request->fingerprint, request->family, request->rows, 0, request->session };
    memcpy(identity.label, request->label, sizeof identity.label);
    return cache_add(self, &identity);
}

static void detach(connection *peer)
{
    cache *item = peer->attached;
    log_write(LOG_DEBUG, "process %d closed cache %" PRIu32, peer->pid, cache_id(item));
    item->last_used = ++peer->server->event_count;
    if (--item->clients == 0)
        budget_reconsider(peer->server);
}

static void attach(connection *peer, cache *item)
{
    server *self = peer->server;
    bool needs_file = self->options.persist || peer->body.open.spilling;
    int number = needs_file && item->volumes[FL_DISK] < 0 ? spill_file_open(self, item) : 0;
    if (number != 0)
        log_write(LOG_ERROR, "cannot make a file in '%s': %s", self->spill_path, fl_strerror(number));
    peer->attached = item;
    peer->has_spill_file = item->volumes[FL_DISK] >= 0;
    connection_become_client(peer, detach);
    budget_reconsider(self);
    log_write(LOG_DEBUG, "process %d opened cache %" PRIu32, peer->pid, cache_id(item));
    fl_open_reply grant = { ++self->last_owner, self->options.persist };
    connection_reply(peer, FL_REPLY_DONE, &grant, sizeof grant);
}

static void find_and_attach(connection *peer, const fl_open_request *request)
{
    server *self = peer->server;
    cache *item = cache_find(self, request->session, request->fingerprint);
    bool is_new = !item;
    if (is_new && !(item = create_cache(self, request))) {
        connection_refuse(
            peer, FL_REPLY_NO_ROOM,
            "the cache server has its limit of %zu caches in use; end some jobs, or use another port",
            most_caches());
        return;
    }
    if (item->identity.rows != request->rows)
        return;
    /* Counted first, so that making room for it cannot evict it. */
    item->clients++;
    item->identity.opened = ++self->event_count;
    item->memory_limit = request->memory_limit;
    fl_error refusal;
    if (!item->index && !budget_load(self, item, &refusal)) {
        item->clients--;
        if (is_new) {
            cache_drop(self, item, FL_RETIRED_DESTROYED);
            self->catalogue_is_stale = true;
        }
        connection_refuse(peer, FL_REPLY_NO_ROOM, "%s", refusal.message);
        return;
    }
    if (is_new)
        log_write(LOG_INFO, "created cache %" PRIu32 " in session %" PRIu32 " for %" PRId64 " rows of %s",
                  cache_id(item), request->session, request->rows, item->identity.label);
    attach(peer, item);
    if (is_new || self->catalogue_is_stale)
        catalogue_save(self);
}

static void open_cache(connection *peer)
{
    server *self = peer->server;
    const fl_open_request *request = &peer->body.open;
    if (request->rows < 0 || request->rows > FL_MAX_CACHE_ROWS)
        return;
    if (request->session != FL_DEFAULT_SESSION && !find_session(self, request->session))
        refuse_session(peer, request->session);
    else if (request->spilling && self->spill_fd < 0)
        connection_refuse(
            peer, FL_REPLY_REFUSED,
            "`spilling` is on, but the cache server on port %d has no spill directory; stop it, and start it "
            "with `cache_admin --start --spilldir DIR`",
            self->options.port);
    else
        find_and_attach(peer, request);
}

static void reserve(connection *peer)
{
    const fl_reserve_request *request = &peer->body.reserve;
    if (request->volume >= FL_VOLUMES || request->size > FL_MAX_CACHED_ROW_BYTES + sizeof(fl_spill_record))
        return;
    fl_error refusal;
    if (request->volume == FL_DISK && !peer->has_spill_file) {
        peer->attached->index->refused[FL_TIER_DISK] = 0;
        connection_refuse(
            peer, FL_REPLY_NO_ROOM,
            "no row fits on disk: the cache server cannot make a file in '%s'; free some space there",
            peer->server->spill_path);
    } else if (budget_reserve(peer->server, peer->attached, (unsigned)request->volume, request->size,
                              &refusal)) {
        connection_reply(peer, FL_REPLY_DONE, NULL, 0);
    } else {
        connection_refuse(peer, FL_REPLY_NO_ROOM, "%s", refusal.message);
    }
}

static void send_report(connection *peer)
{
    size_t size;
    fl_report *report = report_make(peer->server, &size);
    if (report)
        connection_reply(peer, FL_REPLY_DONE, report, size);
    free(report);
}

static void stop(connection *peer)
{
    log_write(LOG_INFO, "stopping, as process %d asks", peer->pid);
    /* The caller waits for the connection to close. This copy keeps it open until the process has ended. */
    fcntl(peer->fd, F_DUPFD_CLOEXEC, 0);
    event_base_loopbreak(peer->server->events);
    connection_reply(peer, FL_REPLY_DONE, NULL, 0);
}

typedef enum holding {
    HOLDS_NOTHING,
    HOLDS_CACHE,
    HOLDS_STREAM
} holding;

static const struct {
    void (*handle)(connection *peer);
    size_t body_size;
    holding needs; /* Of the connection that makes it. */
    bool adds_client;
} requests[FL_REQUEST_KINDS] = {
    [FL_REQUEST_STOP] = { stop },
    [FL_REQUEST_OPEN] = { open_cache, sizeof(fl_open_request), .adds_client = true },
    [FL_REQUEST_RESERVE] = { reserve, sizeof(fl_reserve_request), HOLDS_CACHE },
    [FL_REQUEST_CREATE_SESSION] = { create_session },
    [FL_REQUEST_DESTROY_SESSION] = { destroy_session, sizeof(uint32_t) },
    [FL_REQUEST_REPORT] = { send_report },
    [FL_REQUEST_PRUNE] = { prune },
    [FL_REQUEST_CREATE_STREAM] = { stream_create, FL_LABEL_BYTES, .adds_client = true },
    [FL_REQUEST_FIND_STREAM] = { stream_find, FL_LABEL_BYTES, .adds_client = true },
    [FL_REQUEST_GROW_RING] = { stream_grow, sizeof(fl_ring_request), HOLDS_STREAM },
};

bool request_is_well_formed(const fl_message_header *header)
{
    return header->kind < FL_REQUEST_KINDS && header->size == requests[header->kind].body_size;
}

void request_handle(connection *peer)
{
    holding held = peer->attached ? HOLDS_CACHE : peer->stream ? HOLDS_STREAM : HOLDS_NOTHING;
    if (requests[peer->header.kind].needs != held)
        return;
    if (requests[peer->header.kind].adds_client && (size_t)peer->server->clients >= most_clients())
        connection_refuse(peer, FL_REPLY_NO_ROOM,
                          "the cache server has its limit of %zu clients; start it under a higher `ulimit "
                          "-Hn`, or use another port",
                          most_clients());
    else
        requests[peer->header.kind].handle(peer);
}
