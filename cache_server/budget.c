#include "cache_server/budget.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/files.h"
#include "cache/machine_memory.h"
#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/log.h"
#include "cache_server/spill_file.h"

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

void budget_drop(server *self, cache *item)
{
    for (fl_tier tier = 0; tier < FL_TIERS; tier++)
        budget_note_freed(self, tier, cache_reserved_bytes(item, tier));
    cache_drop(self, item, FL_RETIRED_DESTROYED);
}

static room measure_room(const server *self, const cache *item, fl_tier tier)
{
    room space = { UINT64_MAX };
    uint64_t total = total_reserved_bytes(self, tier);
    if (tier == FL_TIER_MEMORY) {
        if (item->memory_limit)
            tighten(&space, LIMIT_CACHE_SIZE, item->memory_limit, cache_reserved_bytes(item, tier));
        tighten(&space, LIMIT_MEMORY_BUDGET, self->memory_allowed, total);
    } else if (self->options.disk) {
        tighten(&space, LIMIT_DISK_BUDGET, self->options.disk, total);
    }
    tighten(&space, tier == FL_TIER_MEMORY ? LIMIT_MACHINE : LIMIT_DISK, spare_bytes(self, tier), 0);
    return space;
}

/* Any idle cache gives up memory, but only an outdated one gives up disk, where hours of work may lie. */
static bool can_yield(const server *self, const cache *item, fl_tier tier)
{
    return item->clients == 0 && cache_reserved_bytes(item, tier) > 0 &&
           (tier == FL_TIER_MEMORY || cache_is_outdated(self, item));
}

/* Outdated caches go first, then the longest unused. FL_TIERS asks for any idle cache. */
static cache *choose_victim(const server *self, fl_tier tier)
{
    cache *victim = NULL;
    uint64_t lowest_worth = UINT64_MAX;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *item = self->caches[i];
        if (tier == FL_TIERS ? item->clients > 0 : !can_yield(self, item, tier))
            continue;
        uint64_t worth = item->last_used + (cache_is_outdated(self, item) ? 0 : self->event_count + 1);
        if (worth < lowest_worth) {
            victim = item;
            lowest_worth = worth;
        }
    }
    return victim;
}

static void evict(server *self, cache *victim, bool may_rest_on_disk)
{
    bool outdated = cache_is_outdated(self, victim);
    log_write(LOG_INFO, "freeing the %s cache %" PRIu32 " (%s) to make room", outdated ? "outdated" : "idle",
              cache_id(victim), victim->identity.label);
    if (may_rest_on_disk && self->options.persist && !outdated) {
        budget_note_freed(self, FL_TIER_MEMORY, cache_reserved_bytes(victim, FL_TIER_MEMORY));
        cache_unload(self, victim, FL_RETIRED_DESTROYED);
        victim->resting_rows = spill_file_read_entries(self, victim);
    } else {
        budget_drop(self, victim);
        catalogue_save(self);
    }
    budget_reconsider(self);
}

bool budget_drop_one(server *self)
{
    cache *victim = choose_victim(self, FL_TIERS);
    if (victim)
        evict(self, victim, false);
    return victim != NULL;
}

static bool could_evicting_help(const server *self, const cache *item, fl_tier tier, room space,
                                uint64_t need)
{
    if (tier == FL_TIER_MEMORY && item->memory_limit &&
        cache_reserved_bytes(item, tier) + need > item->memory_limit)
        return false;
    for (size_t i = 0; i < self->cache_count; i++)
        if (can_yield(self, self->caches[i], tier))
            space.bytes += cache_reserved_bytes(self->caches[i], tier);
    return space.bytes >= need;
}

static room make_room(server *self, const cache *item, fl_tier tier, uint64_t need)
{
    room space = measure_room(self, item, tier);
    while (space.bytes < need && could_evicting_help(self, item, tier, space, need)) {
        evict(self, choose_victim(self, tier), true);
        space = measure_room(self, item, tier);
    }
    return space;
}

static fl_phrase advice(const server *self, const cache *item, limit tightest)
{
    switch (tightest) {
    case LIMIT_CACHE_SIZE:
        return fl_phrase_of("its `size` is %s: raise that", fl_size_text(item->memory_limit).text);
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

bool budget_load(server *self, cache *item, fl_error *refusal)
{
    uint64_t need = round_to_pages(fl_index_bytes(item->identity.rows));
    room space = make_room(self, item, FL_TIER_MEMORY, need);
    if (space.bytes < need) {
        fl_error_set(refusal,
                     "no row fits in the cache: the index of %" PRId64 " rows needs %s, and %s is free; %s",
                     item->identity.rows, fl_size_text(need).text, fl_size_text(space.bytes).text,
                     advice(self, item, space.tightest).text);
        return false;
    }
    int number = cache_load(self, item);
    if (number != 0)
        fl_error_set(refusal,
                     "the cache server cannot make a cache: %s; free some with `cache_admin --prune`",
                     fl_strerror(number));
    else
        budget_note_reserved(self, FL_TIER_MEMORY, need);
    return number == 0;
}

/* A cache in use never shrinks, yet must not block a stream. So this counts only the streams' memory. */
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
    static const cache unlimited;
    room space = make_room(self, &unlimited, FL_TIER_MEMORY, need);
    if (space.bytes >= need)
        return space.bytes;
    space = room_beside_caches(self);
    if (space.bytes >= need)
        return need;
    fl_error_set(
        refusal, "it needs %s more, and %s is free; %s%s", fl_size_text(need).text,
        fl_size_text(space.bytes).text, advice(self, &unlimited, space.tightest).text,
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
    uint64_t growth = cache_used_bytes(item, tier) / 4;
    uint64_t step = FL_MIN(FL_MAX(growth, SMALLEST_STEP), LARGEST_STEP);
    return FL_MIN(step, FL_MIN(rows_left, FL_SLABS * LARGEST_STEP) * row_bytes / FL_SLABS);
}

static int grow(server *self, cache *item, unsigned volume, uint64_t bytes)
{
    uint64_t size = item->reserved[volume] + bytes;
    if (size > FL_MAX_VOLUME_BYTES)
        return EFBIG;
    int number = volume == FL_DISK ? spill_file_grow(item, size)
                                   : fl_reserve_at(item->volumes[volume], bytes, item->reserved[volume]);
    if (number != 0)
        return number;
    item->index->reserved[volume] = item->reserved[volume] = size;
    budget_note_reserved(self, fl_tier_of_volume(volume), bytes);
    return 0;
}

static void explain(const server *self, const cache *item, fl_tier tier, uint64_t size, limit tightest,
                    fl_error *refusal)
{
    uint64_t rows = (uint64_t)item->identity.rows, row_bytes = cache_row_bytes(self, item);
    uint64_t whole = (uint64_t)fl_count_multiply((int64_t)rows, (int64_t)(row_bytes ? row_bytes : size));
    bool in_memory = tier == FL_TIER_MEMORY;
    fl_error_set(refusal,
                 "the cache's %s is full at %s: %" PRIu64 " of %" PRIu64
                 " rows fit, and all would take about "
                 "%s; the others are %s; %s%s",
                 in_memory ? "memory" : "disk space", fl_size_text(cache_reserved_bytes(item, tier)).text,
                 in_memory ? cache_stored_rows(item, tier) : rows_stored(item), rows,
                 fl_size_text(whole + fl_index_bytes(item->identity.rows)).text,
                 in_memory || !self->options.persist ? "computed each time" : "not kept on disk",
                 advice(self, item, tightest).text, in_memory ? ", or use `spilling: true`" : "");
}

bool budget_reserve(server *self, cache *item, unsigned volume, uint64_t size, fl_error *refusal)
{
    fl_tier tier = fl_tier_of_volume(volume);
    uint64_t taken = item->index->taken[volume], end = FL_MIN(taken, FL_MAX_VOLUME_BYTES) + size;
    item->index->reserved[volume] = item->reserved[volume];
    if (end <= item->reserved[volume])
        return true;
    uint64_t need = round_to_pages(end - item->reserved[volume]);
    room space = make_room(self, item, tier, need);
    if (space.bytes >= need) {
        uint64_t step = step_ahead(item, tier, size);
        step = round_to_pages(FL_MIN(step, (space.bytes - need) / 4));
        int number = grow(self, item, volume, need + step);
        if (number != 0)
            number = grow(self, item, volume, need);
        if (number == 0)
            return true;
        log_write(LOG_WARNING, "cannot reserve %s: %s", fl_size_text(need).text, fl_strerror(number));
        space.tightest = tier == FL_TIER_DISK ? LIMIT_DISK : LIMIT_MACHINE;
    }
    explain(self, item, tier, size, space.tightest, refusal);
    uint64_t refused = item->index->refused[tier];
    if (refused == UINT64_MAX)
        log_write(LOG_INFO, "cache %" PRIu32 ": %s", cache_id(item), refusal->message);
    item->index->refused[tier] = FL_MIN(refused, size);
    return false;
}

void budget_reconsider(server *self)
{
    for (size_t i = 0; i < self->cache_count; i++)
        for (int tier = 0; self->caches[i]->index && tier < FL_TIERS; tier++)
            self->caches[i]->index->refused[tier] = UINT64_MAX;
}
