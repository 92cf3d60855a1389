#include "cache_server/opening.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include <event2/util.h>

#include "base/clock.h"
#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/desks.h"
#include "cache_server/inheritance.h"
#include "cache_server/log.h"
#include "cache_server/near_miss.h"
#include "cache_server/sessions.h"

/* Half of the descriptors are kept for connections, so that the server can always be reached. */
static size_t most_caches(void)
{
    size_t affordable = (size_t)sysconf(_SC_OPEN_MAX) / 2 / (1 + FL_VOLUMES);
    return FL_MIN(affordable, FL_MAX_CACHES);
}

static uint64_t rows_added(const cache *item)
{
    return item->earlier_misses + (item->index ? item->index->misses + item->index->adopted : 0);
}

/* The last opened of its family on its shelf. */
static cache *successor_of(const server *self, const cache *item)
{
    cache *heir = NULL;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *other = self->caches[i];
        if (other != item && other->shelf == item->shelf && other->identity.is_heir &&
            !other->is_superseded && fl_hash_equal(other->identity.family, item->identity.family) &&
            (!heir || other->identity.opened > heir->identity.opened))
            heir = other;
    }
    return heir;
}

static void retire_if_superseded(server *self, cache *item)
{
    cache *heir = item->is_superseded && item->clients == 0 && item->index ? successor_of(self, item) : NULL;
    if (!heir || !heir->index)
        return;
    if (rows_added(item) != item->rows_handed_down)
        inheritance_top_up(item, heir);
    budget_drop(self, item, FL_RETIRED_DROPPED);
}

static void detach(connection *peer)
{
    server *self = peer->server;
    cache *item = peer->attached;
    log_write(LOG_DEBUG, "process %d closed cache %" PRIu32, peer->pid, cache_id(item));
    /* A job hangs up only once its workers have left. */
    struct pollfd end = { .fd = peer->fd, .events = POLLRDHUP };
    desks_close(item->shelf, peer->desks, poll(&end, 1, 0) != 1);
    item->last_used = ++self->event_count;
    if (--item->clients > 0)
        return;
    if (item->index->retirement == FL_IN_SERVICE)
        retire_if_superseded(self, item);
    budget_reconsider(self);
}

static void attach(connection *peer, cache *item, fl_open_reply *grant)
{
    server *self = peer->server;
    const cache_identity *identity = &item->identity;
    if (!(peer->desks = desks_create(item, &peer->body.open, peer->pid, &peer->desks_fd))) {
        connection_refuse(peer, FL_REPLY_NO_ROOM, "the cache server cannot take another job: %s",
                          fl_strerror(errno));
        return;
    }
    item->clients++;
    peer->attached = item;
    peer->has_spill_file = item->shelf->volumes[FL_DISK] >= 0;
    connection_become_client(peer, detach);
    budget_reconsider(self);
    log_write(LOG_DEBUG, "process %d opened cache %" PRIu32, peer->pid, cache_id(item));
    grant->owner = ++self->last_owner;
    grant->persistent = self->options.persist;
    grant->spilling = peer->body.open.spilling;
    grant->is_heir = identity->is_heir;
    grant->spares = identity->spares;
    grant->table = peer->has_spill_file ? identity->table : 0;
    grant->former_end = identity->former_end;
    grant->shelf = identity->shelf;
    grant->widths = identity->widths;
    connection_reply(peer, FL_REPLY_DONE, grant, sizeof *grant);
}

/* With its index, and whatever it needs on disk. */
static bool make_ready(server *self, cache *item, const fl_open_request *request, uint64_t refund,
                       fl_error *refusal)
{
    shelf *place = item->shelf;
    cache_touch(self, item);
    place->memory_limit = request->memory_limit;
    item->is_held = true;
    bool is_ready = item->index || budget_load(self, item, refund, refusal);
    bool needs_file = is_ready && (self->options.persist || request->spilling) && place->volumes[FL_DISK] < 0;
    int number = needs_file ? spill_file_open(self, place) : 0;
    if (number != 0)
        log_write(LOG_ERROR, "cannot make a file in '%s': %s", self->spill_path, fl_strerror(number));
    if (is_ready && self->options.persist && !item->identity.table)
        budget_add_table(self, item);
    item->is_held = false;
    return is_ready;
}

static cache_identity identity_of(const fl_open_request *request, const bequest *plan)
{
    cache_identity identity = { request->fingerprint,
                                request->family,
                                request->rows,
                                0,
                                request->session,
                                .kin = request->kin,
                                .created = fl_wall_time(),
                                .widths = request->widths,
                                .steps = request->steps };
    memcpy(identity.label, request->label, sizeof identity.label);
    if (!plan->donor) {
        evutil_secure_rng_get_bytes(&identity.shelf, sizeof identity.shelf);
        return identity;
    }
    const cache_identity *donor = &plan->donor->identity;
    identity.shelf = donor->shelf;
    identity.spares = plan->spare_count;
    identity.former_end = donor->former_end;
    identity.is_heir = !donor->is_former;
    identity.widths = donor->is_former ? request->widths : donor->widths;
    return identity;
}

static cache *create_cache(server *self, const fl_open_request *request, const bequest *plan, uint64_t refund,
                           fl_error *refusal)
{
    cache_identity identity = identity_of(request, plan);
    size_t most = most_caches() + (refund > 0);
    cache *item = self->cache_count < FL_MIN(most, FL_MAX_CACHES) || budget_drop_one(self)
                      ? cache_add(self, &identity)
                      : NULL;
    if (!item) {
        fl_error_set(
            refusal,
            "the cache server has its limit of %zu caches in use; end some jobs, or use another port",
            most_caches());
        return NULL;
    }
    self->catalogue_is_stale = true;
    if (!make_ready(self, item, request, refund, refusal)) {
        cache_drop(self, item, FL_RETIRED_DROPPED);
        return NULL;
    }
    log_write(LOG_INFO, "created cache %" PRIu32 " in session %" PRIu32 " for %" PRId64 " rows of %s",
              cache_id(item), request->session, request->rows, item->identity.label);
    return item;
}

/* NULL, with no `refusal`, if the donor turns out to be of no use. */
static cache *create_heir(connection *peer, cache *donor, fl_error *refusal)
{
    server *self = peer->server;
    const fl_open_request *request = &peer->body.open;
    bool was_resting = !donor->index;
    bool is_replaced = donor->identity.is_former || fl_hash_equal(donor->identity.family, request->family);
    /* The heir has all its rows, so where memory is tight an idle donor of another name goes too. */
    is_replaced |= !was_resting && donor->clients == 0 &&
                   !budget_has_room(self, donor->shelf,
                                    round_to_pages(fl_index_bytes(request->rows + donor->identity.rows)));
    if (was_resting && cache_load(self, donor) != 0)
        return NULL;
    donor->is_held = true;
    uint64_t handed_down = rows_added(donor);
    uint64_t refund = was_resting || (is_replaced && donor->clients == 0) ? cache_index_bytes(donor) : 0;
    bequest plan = { 0 };
    cache *heir = bequest_plan(&plan, donor, request->rows, peer->file)
                      ? create_cache(self, request, &plan, refund, refusal)
                      : NULL;
    donor->is_held = false;
    if (heir) {
        bequest_carry_out(&plan, heir);
        heir->first_rows = cache_stored_rows(heir, FL_TIER_MEMORY) + cache_stored_rows(heir, FL_TIER_DISK);
        log_write(LOG_INFO, "it has %" PRIu64 " rows and %" PRId64 " spares from cache %" PRIu32,
                  heir->first_rows, plan.spare_count, cache_id(donor));
    }
    bequest_free(&plan);
    /* Without a table of its own, the heir would not bring the rows through a restart. */
    if (heir && is_replaced && (!self->options.persist || heir->identity.table)) {
        donor->is_superseded = true;
        donor->rows_handed_down = handed_down;
    }
    if (heir && donor->is_superseded && is_replaced && donor->clients == 0)
        budget_drop(self, donor, FL_RETIRED_DROPPED);
    else if (was_resting)
        cache_unload(self, donor, FL_RETIRED_DROPPED);
    budget_note_reserved(self, FL_TIER_MEMORY, 0);
    return heir;
}

static void find_and_attach(connection *peer, const fl_open_request *request)
{
    server *self = peer->server;
    cache *item = cache_find(self, request->session, request->fingerprint);
    /* Where no files count, a cache of format 1 has today's fingerprint. */
    if (item && item->identity.is_former)
        item = NULL;
    if (item && item->identity.rows != request->rows)
        return;
    fl_evidence_wanted wanted;
    if (!item && !request->evidence.is_given && inheritance_wants(self, request, &wanted)) {
        connection_reply(peer, FL_REPLY_WANTS_EVIDENCE, &wanted, sizeof wanted);
        return;
    }
    fl_open_reply grant = { 0 };
    fl_error refusal = { "" };
    cache *donor = !item && peer->file >= 0 ? inheritance_choose(self, request) : NULL;
    if (item && !make_ready(self, item, request, 0, &refusal))
        item = NULL;
    else if (donor)
        item = create_heir(peer, donor, &refusal);
    if (!item && !refusal.message[0] && (item = create_cache(self, request, &(bequest){ 0 }, 0, &refusal)))
        explain_near_miss(self, item, grant.near_miss, sizeof grant.near_miss);
    if (item)
        attach(peer, item, &grant);
    else
        connection_refuse(peer, FL_REPLY_NO_ROOM, "%s", refusal.message);
    if (self->catalogue_is_stale)
        catalogue_save(self);
}

void open_cache(connection *peer)
{
    server *self = peer->server;
    fl_open_request *request = &peer->body.open;
    if (request->rows < 0 || request->rows > FL_MAX_CACHE_ROWS || request->desks - 1 >= FL_MAX_DESKS ||
        request->evidence.sample_count > FL_MAX_SAMPLES)
        return;
    request->spilling = request->spilling && !(request->has_run && self->spill_fd < 0);
    if (request->session != FL_DEFAULT_SESSION && !session_exists(self, request->session) &&
        !(request->has_run && session_revive(self, request->session)))
        session_refuse(peer, request->session);
    else if (request->spilling && self->spill_fd < 0)
        connection_refuse(
            peer, FL_REPLY_REFUSED,
            "`spilling` is on, but the cache server on port %d has no spill directory; stop it, and start it "
            "with `cache_admin --start --spilldir DIR`",
            self->options.port);
    else
        find_and_attach(peer, request);
}
