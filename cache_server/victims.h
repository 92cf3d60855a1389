/* Which caches can make way, and which does first. Where a shelf is given, only its caches are chosen from.
 */
#pragma once

#include "cache_server/server.h"

bool has_spares(const cache *item, fl_tier tier);

/* Whether it has spares that its jobs are unlikely to match any more. */
bool can_shed_spares(const cache *item, fl_tier tier);
cache *choose_with_spares(const server *self, fl_tier tier, const shelf *only);

/* Any idle cache gives up memory, but only an outdated one gives up disk, where hours of work may lie. */
bool can_be_evicted(const server *self, const cache *item, fl_tier tier);

/* Outdated caches go first, then the longest unused. FL_TIERS asks for any that no job has open. */
cache *choose_idle(const server *self, fl_tier tier, const shelf *only);

/* Whether jobs have it open, but have stopped reading it, as far as the job of `asker` need care. */
bool is_unread(const cache *item, const desks *asker);
cache *choose_unread(const server *self, const desks *asker, const shelf *only);

/* When the machine runs short: the shelf with rows in memory that was used longest ago. */
shelf *choose_shelf(const server *self);
