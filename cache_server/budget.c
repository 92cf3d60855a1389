#include "cache_server/budget.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "cache/machine_memory.h"
#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/log.h"
#include "cache_server/reclaim.h"
#include "cache_server/victims.h"

#define MIB (UINT64_C(1) << 20)
#define LARGEST_STEP (8 * MIB) /* A client waits while it is reserved. */
#define SMALLEST_STEP (MIB / 16)

typedef enum limit {
    LIMIT_CACHE_SIZE,
    LIMIT_MEMORY_BUDGET,
    LIMIT_MACHINE,
    LIMIT_DISK_BUDGET,
    LIMIT_DISK
} limit;

typedef struct room {
    uint64_t bytes; /* In whole pages. */
    limit tightest;
} room;

uint64_t budget_memory_allowance(const fl_command_line *options)
{
    uint64_t total = fl_machine_memory_read("").total;
    return options->memory ? FL_MIN(options->memory, total)
                           : (uint64_t)((double)total * options->memory_ratio);
}

static void tighten(room *space, limit which, uint64_t allowed, uint64_t used)
{
    uint64_t left = allowed > used ? allowed - used : 0;
    left -= left % round_to_pages(1);
    if (left < space->bytes)
        *space = (room){ left, which };
}

/* The last of a disk is left for checkpoints and the catalogue. */
static uint64_t spare_disk(const server *self)
{
    struct statvfs disk;
    if (fstatvfs(self->spill_fd, &disk) != 0 || disk.f_blocks == 0)
        return FL_MAX_VOLUME_BYTES;
    uint64_t available = disk.f_bavail * disk.f_frsize;
    uint64_t margin = FL_MIN(disk.f_blocks * disk.f_frsize / 20, 1024 * MIB);
    return available - FL_MIN(margin, available);
}

/*
 * The kernel is late to show freed room, so it is credited for a while: memory until its descriptors have
 * been closed, and disk until the file system's next commit.
 */
static bool has_credit(const server *self, fl_tier tier)
{
    int64_t age = fl_now() - self->credits[tier].time;
    return tier == FL_TIER_DISK ? age < 10 * FL_SECOND : self->closer.pending > 0 || age < FL_SECOND / 10;
}

/* The larger and not the sum, so that nothing counts twice once the kernel has caught up. */
static uint64_t spare_bytes(const server *self, fl_tier tier)
{
    uint64_t shown = tier == FL_TIER_MEMORY ? fl_machine_memory_read("").spare : spare_disk(self);
    if (tier == FL_TIER_MEMORY && fl_now() < self->pressed_until)
        shown -= FL_MIN(self->held_back, shown);
    return has_credit(self, tier) ? FL_MAX(shown, self->credits[tier].bytes) : shown;
}

void budget_note_freed(server *self, fl_tier tier, uint64_t bytes)
{
    if (bytes > 0 || tier == FL_TIER_MEMORY)
        self->credits[tier] = (credit){ spare_bytes(self, tier) + bytes, fl_now() };
}

void budget_note_reserved(server *self, fl_tier tier, uint64_t bytes)
{
    self->credits[tier].bytes -= FL_MIN(bytes, self->credits[tier].bytes);
    uint64_t reserved = total_reserved_bytes(self, FL_TIER_MEMORY);
    self->memory_peak = FL_MAX(self->memory_peak, reserved);
}

/* The state of the books before something is freed. */
typedef struct tally {
    uint64_t spare[FL_TIERS], reserved[FL_TIERS];
} tally;

static tally begin_freeing(const server *self)
{
    tally before = { 0 };
    for (fl_tier tier = 0; tier < FL_TIERS; tier++) {
        before.reserved[tier] = total_reserved_bytes(self, tier);
        before.spare[tier] = before.reserved[tier] > 0 ? spare_bytes(self, tier) : 0;
    }
    return before;
}

static void end_freeing(server *self, tally before)
{
    for (fl_tier tier = 0; tier < FL_TIERS; tier++) {
        uint64_t reserved = total_reserved_bytes(self, tier);
        if (reserved < before.reserved[tier])
            self->credits[tier] = (credit){ before.spare[tier] + before.reserved[tier] - reserved, fl_now() };
    }
}

void budget_drop(server *self, cache *item, fl_retirement reason)
{
    tally before = begin_freeing(self);
    shelf *rest = cache_drop(self, item, reason);
    /* The catalogue must not lead a later server to a table that has been punched out. */
    if (rest)
        catalogue_save(self);
    for (fl_tier tier = 0; rest && tier < FL_TIERS; tier++)
        reclaim_unused(self, rest, tier);
    end_freeing(self, before);
}

static uint64_t shelf_memory(const server *self, const shelf *place)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < self->cache_count; i++)
        bytes += self->caches[i]->shelf == place ? cache_reserved_bytes(self->caches[i], FL_TIER_MEMORY) : 0;
    return bytes;
}

/* `place` is NULL for a stream. */
static room measure_room(const server *self, const shelf *place, fl_tier tier)
{
    room space = { UINT64_MAX };
    uint64_t total = total_reserved_bytes(self, tier);
    if (tier == FL_TIER_MEMORY) {
        if (place && place->memory_limit)
            tighten(&space, LIMIT_CACHE_SIZE, place->memory_limit, shelf_memory(self, place));
        tighten(&space, LIMIT_MEMORY_BUDGET, self->memory_allowed, total);
    } else if (self->options.disk) {
        tighten(&space, LIMIT_DISK_BUDGET, self->options.disk, total);
    }
    tighten(&space, tier == FL_TIER_MEMORY ? LIMIT_MACHINE : LIMIT_DISK, spare_bytes(self, tier), 0);
    return space;
}

static void count_row(void *item, int64_t number, fl_card card)
{
    cache *resting = item;
    resting->resting_rows += number < resting->identity.rows && card.entry != FL_ENTRY_EMPTY;
}

static void evict(server *self, cache *victim, bool may_rest_on_disk)
{
    bool outdated = cache_is_outdated(self, victim);
    log_write(LOG_INFO, "freeing the %s cache %" PRIu32 " (%s) to make room", outdated ? "outdated" : "idle",
              cache_id(victim), victim->identity.label);
    if (may_rest_on_disk && self->options.persist && !outdated) {
        tally before = begin_freeing(self);
        cache_unload(self, victim, FL_RETIRED_DROPPED);
        reclaim_unused(self, victim->shelf, FL_TIER_MEMORY);
        end_freeing(self, before);
        victim->resting_rows = 0;
        cache_visit_cards(victim, count_row, victim);
    } else {
        budget_drop(self, victim, FL_RETIRED_DROPPED);
        catalogue_save(self);
    }
    budget_reconsider(self);
}

void budget_evict(server *self, cache *victim)
{
    evict(self, victim, true);
}

bool budget_drop_one(server *self)
{
    cache *victim = choose_idle(self, FL_TIERS, NULL);
    if (victim)
        evict(self, victim, false);
    return victim != NULL;
}

typedef struct demand {
    const shelf *place; /* NULL for a stream. */
    const desks *asker; /* Optional. */
    fl_tier tier;
    uint64_t bytes;
} demand;

/* A stream does not: its own job's cache is unread while it waits for trainers. */
static bool takes_from_unread(demand need)
{
    return need.tier == FL_TIER_MEMORY && need.place;
}

static bool could_freeing_help(const server *self, demand need, const shelf *only, room space)
{
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *item = self->caches[i];
        if ((!only || item->shelf == only) &&
            (can_shed_spares(item, need.tier) || can_be_evicted(self, item, need.tier) ||
             (takes_from_unread(need) && is_unread(item, need.asker))))
            space.bytes += shelf_reserved_bytes(item->shelf, need.tier) + cache_index_bytes(item);
    }
    return space.bytes >= need.bytes;
}

/* What goes first: spares, then caches that no job has open, then the rows of those that no job is reading.
 */
static room make_room(server *self, demand need)
{
    const shelf *place = need.place;
    room space = measure_room(self, place, need.tier);
    if (space.bytes >= need.bytes)
        return space;
    bool is_own_limit = need.tier == FL_TIER_MEMORY && place && place->memory_limit &&
                        shelf_memory(self, place) + need.bytes > place->memory_limit;
    const shelf *only = is_own_limit ? place : NULL;
    while (space.bytes < need.bytes && could_freeing_help(self, need, only, space)) {
        cache *victim = choose_with_spares(self, need.tier, only);
        if (victim) {
            tally before = begin_freeing(self);
            reclaim_spares(self, victim, need.tier);
            end_freeing(self, before);
        } else if ((victim = choose_idle(self, need.tier, only))) {
            evict(self, victim, true);
        } else if (takes_from_unread(need) && (victim = choose_unread(self, need.asker, only))) {
            tally before = begin_freeing(self);
            reclaim_from_unread(self, victim, need.bytes - space.bytes);
            end_freeing(self, before);
        } else {
            break;
        }
        space = measure_room(self, place, need.tier);
    }
    return space;
}

static fl_phrase advice(const server *self, const shelf *place, limit tightest)
{
    switch (tightest) {
    case LIMIT_CACHE_SIZE:
        return fl_phrase_of("its `size` is %s: raise that",
                            fl_size_text(place ? place->memory_limit : 0).text);
    case LIMIT_MEMORY_BUDGET:
        return fl_phrase_of("the server may use %s: start it with a larger --memory",
                            fl_size_text(self->memory_allowed).text);
    case LIMIT_MACHINE:
        return fl_phrase_of("the machine or cgroup has %s and little is left: free memory or raise its limit",
                            fl_size_text(fl_machine_memory_read("").total).text);
    case LIMIT_DISK_BUDGET:
        return fl_phrase_of("the server may use %s of disk: run `cache_admin --prune`, or raise --disk",
                            fl_size_text(self->options.disk).text);
    default:
        return fl_phrase_of(
            "the disk is full with %s of spill files: free space, or run `cache_admin --prune`",
            fl_size_text(total_reserved_bytes(self, FL_TIER_DISK)).text);
    }
}

bool budget_has_room(const server *self, const shelf *place, uint64_t bytes)
{
    return measure_room(self, place, FL_TIER_MEMORY).bytes >= bytes;
}

bool budget_load(server *self, cache *item, uint64_t refund, fl_error *refusal)
{
    shelf *place = item->shelf;
    uint64_t need = cache_index_bytes(item) + (place->loaded ? 0 : round_to_pages(sizeof(fl_shelf)));
    need -= FL_MIN(refund, need);
    room space = make_room(self, (demand){ place, NULL, FL_TIER_MEMORY, need });
    if (space.bytes < need && place->loaded && space.bytes + shelf_used_bytes(place, FL_TIER_MEMORY) >= need)
        space.bytes += reclaim_oldest(place, need - space.bytes);
    if (space.bytes < need) {
        fl_error_set(refusal,
                     "no row fits in the cache: the index of %" PRId64 " rows needs %s, and %s is free; %s",
                     item->identity.rows, fl_size_text(need).text, fl_size_text(space.bytes).text,
                     advice(self, place, space.tightest).text);
        return false;
    }
    int number = cache_load(self, item);
    if (number != 0)
        fl_error_set(refusal,
                     "the cache server cannot make a cache: %s; free some with `cache_admin --prune`",
                     fl_strerror(number));
    else if (refund == 0)
        budget_note_reserved(self, FL_TIER_MEMORY, need);
    return number == 0;
}

void budget_add_table(server *self, cache *item)
{
    shelf *place = item->shelf;
    uint64_t offset = FL_MAX(place->reserved[FL_DISK], sizeof(fl_spill_header));
    uint64_t end = offset + (uint64_t)(item->identity.rows + item->identity.spares) * sizeof(fl_card);
    uint64_t need = round_to_pages(end) - place->reserved[FL_DISK];
    if (place->volumes[FL_DISK] < 0 || need == 0 ||
        make_room(self, (demand){ place, NULL, FL_TIER_DISK, need }).bytes < need ||
        shelf_grow(place, FL_DISK, need, true) != 0)
        return;
    budget_note_reserved(self, FL_TIER_DISK, need);
    item->identity.table = offset;
    self->catalogue_is_stale = true;
}

/* A cache that is open does not make way for a stream, yet must not block one. So this counts only the
 * streams' memory. */
static room room_beside_caches(const server *self)
{
    room space = { UINT64_MAX };
    tighten(&space, LIMIT_MEMORY_BUDGET, self->memory_allowed, self->stream_bytes);
    tighten(&space, LIMIT_MACHINE, spare_bytes(self, FL_TIER_MEMORY), 0);
    return space;
}

bool budget_admit_stream(server *self, uint64_t need, fl_error *refusal)
{
    return room_beside_caches(self).bytes >= need || budget_room_for_stream(self, need, refusal) >= need;
}

uint64_t budget_room_for_stream(server *self, uint64_t need, fl_error *refusal)
{
    room space = make_room(self, (demand){ NULL, NULL, FL_TIER_MEMORY, need });
    if (space.bytes >= need)
        return space.bytes;
    space = room_beside_caches(self);
    if (space.bytes >= need)
        return need;
    fl_error_set(
        refusal, "it needs %s more, and %s is free; %s%s", fl_size_text(need).text,
        fl_size_text(space.bytes).text, advice(self, NULL, space.tightest).text,
        space.tightest == LIMIT_MACHINE && self->cache_count > 0 ? ", or limit the caches with `size`" : "");
    return 0;
}

static uint64_t rows_stored(const cache *item)
{
    return cache_stored_rows(item, FL_TIER_MEMORY) + cache_stored_rows(item, FL_TIER_DISK);
}

/* Steps grow with the cache and shrink towards its end, for few calls and little waste. */
static uint64_t step_ahead(const cache *item, fl_tier tier, uint64_t row_bytes)
{
    uint64_t done = tier == FL_TIER_DISK ? rows_stored(item) : cache_stored_rows(item, tier);
    uint64_t rows_left = (uint64_t)item->identity.rows - FL_MIN(done + 1, (uint64_t)item->identity.rows);
    uint64_t growth = shelf_used_bytes(item->shelf, tier) / 4;
    uint64_t step = FL_MIN(FL_MAX(growth, SMALLEST_STEP), LARGEST_STEP);
    return FL_MIN(step, FL_MIN(rows_left, FL_SLABS * LARGEST_STEP) * row_bytes / FL_SLABS);
}

static int grow(server *self, shelf *place, unsigned volume, uint64_t bytes)
{
    int number = shelf_grow(place, volume, bytes, false);
    if (number == 0)
        budget_note_reserved(self, fl_tier_of_volume(volume), bytes);
    return number;
}

static void explain(const server *self, const cache *item, fl_tier tier, uint64_t size, limit tightest,
                    fl_error *refusal)
{
    uint64_t rows = (uint64_t)item->identity.rows, row_bytes = cache_row_bytes(item);
    uint64_t whole = (uint64_t)fl_count_multiply((int64_t)rows, (int64_t)(row_bytes ? row_bytes : size));
    bool in_memory = tier == FL_TIER_MEMORY;
    fl_error_set(
        refusal,
        "the cache's %s is full at %s: %" PRIu64 " of %" PRIu64 " rows fit, and all would take about "
        "%s; the others are %s; %s%s",
        in_memory ? "memory" : "disk space",
        fl_size_text(in_memory ? shelf_memory(self, item->shelf) : shelf_reserved_bytes(item->shelf, tier))
            .text,
        in_memory ? cache_stored_rows(item, tier) : rows_stored(item), rows,
        fl_size_text(whole + fl_index_bytes(item->identity.rows)).text,
        in_memory || !self->options.persist ? "computed each time" : "not kept on disk",
        advice(self, item->shelf, tightest).text, in_memory ? ", or use `spilling: true`" : "");
}

bool budget_reserve(server *self, cache *item, const desks *asker, unsigned volume, uint64_t size,
                    fl_error *refusal)
{
    shelf *place = item->shelf;
    fl_tier tier = fl_tier_of_volume(volume);
    uint64_t taken = place->books->taken[volume], end = FL_MIN(taken, FL_MAX_VOLUME_BYTES) + size;
    place->books->reserved[volume] = place->reserved[volume];
    if (end <= place->reserved[volume])
        return true;
    uint64_t need = round_to_pages(end - place->reserved[volume]);
    /* Rows that can go to disk leave room for an heir's index, which could otherwise be had only by losing
     * some. */
    bool spills = tier == FL_TIER_MEMORY && place->volumes[FL_DISK] >= 0 && !self->options.persist;
    uint64_t for_heir = spills ? round_to_pages(fl_index_bytes(2 * item->identity.rows)) : 0;
    for_heir = FL_MIN(for_heir, round_to_pages(shelf_memory(self, place) / 3));
    room space = make_room(self, (demand){ place, asker, tier, need + for_heir });
    space.bytes -= FL_MIN(for_heir, space.bytes);
    if (space.bytes >= need) {
        uint64_t step = step_ahead(item, tier, size);
        step = round_to_pages(FL_MIN(step, (space.bytes - need) / 4));
        int number = grow(self, place, volume, need + step);
        if (number != 0)
            number = grow(self, place, volume, need);
        if (number == 0)
            return true;
        log_write(LOG_WARNING, "cannot reserve %s: %s", fl_size_text(need).text, fl_strerror(number));
        space.tightest = tier == FL_TIER_DISK ? LIMIT_DISK : LIMIT_MACHINE;
    }
    /* The next few rows will show whether the spares can go. */
    if (has_spares(item, tier) && !can_shed_spares(item, tier)) {
        refusal->message[0] = '\0';
        return false;
    }
    reclaim_sweep(self, place);
    explain(self, item, tier, size, space.tightest, refusal);
    if (!place->was_full[tier])
        log_write(LOG_INFO, "cache %" PRIu32 ": %s", cache_id(item), refusal->message);
    place->was_full[tier] = true;
    uint64_t refused = place->books->refused[tier];
    place->books->refused[tier] = FL_MIN(refused, size);
    return false;
}

void budget_reconsider(server *self)
{
    self->reconsidered_at = fl_now();
    for (size_t i = 0; i < self->cache_count; i++)
        for (int tier = 0; self->caches[i]->index && tier < FL_TIERS; tier++)
            if (self->caches[i]->shelf->books->refused[tier] != UINT64_MAX)
                self->caches[i]->shelf->books->refused[tier] = UINT64_MAX;
}
