#include "cache_server/victims.h"

#include "base/clock.h"
#include "cache_server/caches.h"
#include "cache_server/desks.h"

/* Longer than a training step. A worker that stays in one row is given longer, since it may only be slow. */
#define PAUSE (3 * FL_SECOND)
#define PAUSE_IN_ROW (60 * FL_SECOND)

enum {
    FAIR_TRIAL = 16,
    MISSES_PER_MATCH = 8
};

static bool is_within(const cache *item, const shelf *only)
{
    return !only || item->shelf == only;
}

bool has_spares(const cache *item, fl_tier tier)
{
    return item->identity.spares > 0 && !item->has_shed_spares[tier];
}

bool can_shed_spares(const cache *item, fl_tier tier)
{
    if (!has_spares(item, tier) || item->is_held || !item->index)
        return false;
    uint64_t misses = item->index->misses;
    uint64_t seen = item->first_rows + item->index->adopted + misses;
    return (item->clients == 0 && tier == FL_TIER_MEMORY) || seen >= (uint64_t)item->identity.rows ||
           (misses >= FAIR_TRIAL && misses / MISSES_PER_MATCH > item->index->adopted);
}

cache *choose_with_spares(const server *self, fl_tier tier, const shelf *only)
{
    for (size_t i = 0; i < self->cache_count; i++)
        if (is_within(self->caches[i], only) && can_shed_spares(self->caches[i], tier))
            return self->caches[i];
    return NULL;
}

bool can_be_evicted(const server *self, const cache *item, fl_tier tier)
{
    if (item->clients > 0 || item->is_held)
        return false;
    if (tier == FL_TIER_DISK)
        return item->shelf->reserved[FL_DISK] > 0 && cache_is_outdated(self, item);
    return tier == FL_TIERS || item->index;
}

cache *choose_idle(const server *self, fl_tier tier, const shelf *only)
{
    cache *victim = NULL;
    uint64_t lowest_worth = UINT64_MAX;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *item = self->caches[i];
        if (!is_within(item, only) || !can_be_evicted(self, item, tier))
            continue;
        uint64_t worth = item->last_used + (cache_is_outdated(self, item) ? 0 : self->event_count + 1);
        if (worth < lowest_worth) {
            victim = item;
            lowest_worth = worth;
        }
    }
    return victim;
}

static bool has_rows_in_memory(const shelf *place)
{
    bool has_rows = false;
    for (int slab = 0; slab < FL_SLABS; slab++)
        has_rows |= place->floors[slab] < place->reserved[slab];
    return has_rows;
}

/*
 * A process that has turned from one dataset to another need not wait for the pause. That holds only once for
 * each, or two that it reads side by side would take from each other without end.
 */
bool is_unread(const cache *item, const desks *asker)
{
    if (item->clients == 0 || item->is_held || !has_rows_in_memory(item->shelf))
        return false;
    bool is_in_row, is_askers = asker != NULL;
    for (const desks *table = item->shelf->desks; table; table = table->next) {
        if (table->reader_of != item)
            continue;
        if (asker && table->pid == asker->pid && table->job == asker->job)
            return false;
        is_askers = is_askers && table->pid == asker->pid;
    }
    int64_t last_use = desks_last_use(item, &is_in_row), pause = fl_now() - last_use;
    /* On a shared shelf it gives all that it can at once. */
    if (item->shelf->loaded > 1 && item->robbed_after == last_use)
        return false;
    bool is_first_pause = item->robbed_after == 0 || item->robbed_after == last_use;
    return is_in_row ? pause > PAUSE_IN_ROW : pause > PAUSE || (is_askers && is_first_pause);
}

cache *choose_unread(const server *self, const desks *asker, const shelf *only)
{
    cache *victim = NULL;
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *item = self->caches[i];
        if (!is_within(item, only) || !is_unread(item, asker))
            continue;
        int64_t last_use = desks_last_use(item, &(bool){ false });
        if (last_use < earliest) {
            victim = item;
            earliest = last_use;
        }
    }
    return victim;
}

shelf *choose_shelf(const server *self)
{
    shelf *victim = NULL;
    int64_t lowest_worth = INT64_MAX;
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *item = self->caches[i];
        if (item->shelf->keeper != item || !has_rows_in_memory(item->shelf))
            continue;
        /* A count of events is below any time, so shelves that no job has open go first. */
        int64_t worth = cache_is_outdated(self, item) ? 0 : (int64_t)item->last_used;
        for (const desks *table = item->shelf->desks; table; table = table->next) {
            int64_t last_use = table->reader_of ? desks_last_use(table->reader_of, &(bool){ false }) : 0;
            worth = FL_MAX(worth, last_use);
        }
        if (!victim || worth < lowest_worth) {
            victim = item->shelf;
            lowest_worth = worth;
        }
    }
    return victim;
}
