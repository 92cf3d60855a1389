/*
 * Taking room back from a shelf while jobs use it. Pages are punched out of their files, which frees them in
 * every process that maps them. A record that a worker has pinned stays.
 */
#pragma once

#include "cache_server/server.h"

/*
 * Raise the slabs' floors until `bytes` are free, or nothing is left. Gives the bytes freed. It looks at no
 * index, so its time does not grow with the dataset.
 */
uint64_t reclaim_oldest(shelf *place, uint64_t bytes);

/* After that, bring the indexes and their counts up to date. Clients also do so for each row that they meet.
 */
void reclaim_sweep(const server *self, shelf *place);

/* Free the pages that no cache points into. */
void reclaim_unused(const server *self, shelf *place, fl_tier tier);

void reclaim_spares(const server *self, cache *item, fl_tier tier);

/* Free at least `bytes` of its memory, or else all that it does not share with other caches. */
void reclaim_from_unread(const server *self, cache *item, uint64_t bytes);
