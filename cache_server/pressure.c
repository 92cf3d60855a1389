#include "cache_server/pressure.h"

#include "base/clock.h"
#include "cache/machine_memory.h"
#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/log.h"
#include "cache_server/reclaim.h"
#include "cache_server/victims.h"

/* The next look comes before a program that takes this much could use up the slack. */
#define FASTEST_GROWTH_PER_NANOSECOND 4
#define SHORTEST_WAIT (10 * FL_MILLISECOND)
#define LONGEST_WAIT (500 * FL_MILLISECOND)

/* So that requests are answered in between. */
#define LARGEST_STEP (UINT64_C(512) << 20)

#define CALM FL_SECOND
#define RECONSIDERED_EVERY (250 * FL_MILLISECOND)

/* Rows go first. The index of a cache that a job has open stays. */
static bool give_back(server *self, uint64_t bytes)
{
    uint64_t freed = 0;
    for (shelf *victim; freed < bytes && (victim = choose_shelf(self));)
        freed += reclaim_oldest(victim, bytes - freed);
    if (freed > 0)
        log_write(fl_now() < self->pressed_until ? LOG_DEBUG : LOG_INFO, "memory is short; gave back %s",
                  fl_size_text(freed).text);
    self->pressed_until = fl_now() + CALM;
    self->held_back = bytes;
    self->credits[FL_TIER_MEMORY].bytes = 0;
    cache *idle = freed == 0 ? choose_idle(self, FL_TIER_MEMORY, NULL) : NULL;
    if (idle)
        budget_evict(self, idle);
    return freed >= bytes;
}

int64_t pressure_relieve(server *self)
{
    if (total_reserved_bytes(self, FL_TIER_MEMORY) == self->stream_bytes)
        return -1;
    fl_machine_memory machine = fl_machine_memory_read("");
    if (machine.excess > 0)
        return give_back(self, FL_MIN(machine.excess, LARGEST_STEP)) ? 0 : SHORTEST_WAIT;
    if (fl_now() > self->reconsidered_at + RECONSIDERED_EVERY) {
        /* A sweep can be long, so it waits until memory is no longer short. */
        for (size_t i = 0; fl_now() > self->pressed_until && i < self->cache_count; i++)
            reclaim_sweep(self, self->caches[i]->shelf);
        /* Memory may have come free, or another cache may no longer be read. */
        budget_reconsider(self);
    }
    /* Caches may be growing too. */
    int64_t slack = machine.slack - (self->clients > 0 ? (int64_t)machine.spare / 2 : 0);
    return FL_MAX(FL_MIN(slack / FASTEST_GROWTH_PER_NANOSECOND, LONGEST_WAIT), SHORTEST_WAIT);
}
