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
#include "cache_server/opening.h"
#include "cache_server/report.h"
#include "cache_server/sessions.h"
#include "cache_server/streams.h"
#include "cache_server/timers.h"

typedef bool cache_test(const cache *item, uint32_t id);

static fl_prune_reply drop_each(server *self, cache_test *is_meant, uint32_t id, fl_retirement reason)
{
    fl_prune_reply freed = { 0, total_reserved_bytes(self, FL_TIER_MEMORY),
                             total_reserved_bytes(self, FL_TIER_DISK) };
    for (size_t i = self->cache_count; i-- > 0;) {
        cache *item = self->caches[i];
        if (!is_meant(item, id))
            continue;
        connections_retire(self, item, reason);
        budget_drop(self, item, reason);
        freed.caches++;
    }
    freed.memory_bytes -= total_reserved_bytes(self, FL_TIER_MEMORY);
    freed.disk_bytes -= FL_MIN(total_reserved_bytes(self, FL_TIER_DISK), freed.disk_bytes);
    budget_reconsider(self);
    return freed;
}

static void create_session(connection *peer)
{
    server *self = peer->server;
    uint32_t id = FL_DEFAULT_SESSION;
    while (id == FL_DEFAULT_SESSION || session_exists(self, id))
        evutil_secure_rng_get_bytes(&id, sizeof id);
    if (!session_add(self, id)) {
        connection_refuse(peer, FL_REPLY_NO_ROOM,
                          "the server has its limit of %d sessions; drop some with -d", FL_MAX_SESSIONS);
        return;
    }
    catalogue_save(self);
    timers_update(self);
    log_write(LOG_INFO, "created session %" PRIu32, id);
    connection_reply(peer, FL_REPLY_DONE, &id, sizeof id);
}

static bool is_in_session(const cache *item, uint32_t id)
{
    return item->identity.session == id;
}

static void destroy_session(connection *peer)
{
    server *self = peer->server;
    uint32_t id = peer->body.session;
    bool found = session_remove(self, id);
    if (drop_each(self, is_in_session, id, FL_RETIRED_DESTROYED).caches == 0 && !found) {
        session_refuse(peer, id);
        return;
    }
    catalogue_save(self);
    timers_update(self);
    log_write(LOG_INFO, "dropped session %" PRIu32, id);
    connection_reply(peer, FL_REPLY_DONE, NULL, 0);
}

static bool is_idle(const cache *item, uint32_t unused)
{
    return item->clients == 0;
}

static void prune(connection *peer)
{
    fl_prune_reply freed = drop_each(peer->server, is_idle, 0, FL_RETIRED_DROPPED);
    catalogue_save(peer->server);
    log_write(LOG_INFO, "pruned %" PRIu64 " idle caches", freed.caches);
    connection_reply(peer, FL_REPLY_DONE, &freed, sizeof freed);
}

static bool has_id(const cache *item, uint32_t id)
{
    return cache_id(item) == id;
}

static void drop_cache(connection *peer)
{
    server *self = peer->server;
    uint32_t id = peer->body.cache_id;
    fl_prune_reply freed = drop_each(self, has_id, id, FL_RETIRED_DROPPED);
    if (freed.caches == 0) {
        connection_refuse(peer, FL_REPLY_REFUSED,
                          "cache %" PRIu32
                          " is not found on the cache server on port %d; see `cache_admin --top`",
                          id, self->options.port);
        return;
    }
    catalogue_save(self);
    log_write(LOG_INFO, "dropped cache %" PRIu32, id);
    connection_reply(peer, FL_REPLY_DONE, &freed, sizeof freed);
}

/* A third of the descriptors. That leaves some for streams, for cache_admin and for refusing clients. */
static size_t most_clients(void)
{
    return (size_t)sysconf(_SC_OPEN_MAX) / 3;
}

static void reserve(connection *peer)
{
    const fl_reserve_request *request = &peer->body.reserve;
    if (request->volume >= FL_VOLUMES || request->size > FL_MAX_CACHED_ROW_BYTES + sizeof(fl_spill_record))
        return;
    fl_error refusal;
    if (request->volume == FL_DISK && !peer->has_spill_file) {
        peer->attached->shelf->books->refused[FL_TIER_DISK] = 0;
        connection_refuse(
            peer, FL_REPLY_NO_ROOM,
            "no row fits on disk: the cache server cannot make a file in '%s'; free some space there",
            peer->server->spill_path);
    } else if (budget_reserve(peer->server, peer->attached, peer->desks, (unsigned)request->volume,
                              request->size, &refusal)) {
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
    [FL_REQUEST_DROP] = { drop_cache, sizeof(uint32_t) },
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
