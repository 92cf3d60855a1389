/* Making, measuring and dropping caches. */
#pragma once

#include "cache_server/shelves.h"
#include "cache_server/spill_file.h"

/* One of format 1 only if there is no other. */
cache *cache_find(const server *self, uint64_t session, fl_hash fingerprint);

/* With no memory yet, on the shelf that its identity names. NULL if there are too many, or memory ran out. */
cache *cache_add(server *self, const cache_identity *identity);

/* Note that it has been opened. */
void cache_touch(server *self, cache *item);

/* Give it an index, and its shelf slabs. Returns 0 or an errno value. */
int cache_load(server *self, cache *item);

/* Free its index, telling any clients why, and its shelf's memory if no other cache has any. The file stays.
 */
void cache_unload(server *self, cache *item, fl_retirement reason);

/*
 * Forget it. It has no clients. Gives its shelf, or NULL if that has gone with it. So has the spill file
 * then, unless the server is stopping and persistent.
 */
shelf *cache_drop(server *self, cache *item, fl_retirement reason);

/* For one that is loaded. */
fl_cards cache_cards(const cache *item);

/* Those in its index, or if it has none, those in its table. */
void cache_visit_cards(const cache *item, card_visitor *visit, void *argument);

/* The number that listings show. Never 0. */
uint32_t cache_id(const cache *item);

/* Whether the same job has since been run on files that have changed. */
bool cache_is_outdated(const server *self, const cache *item);

uint64_t cache_index_bytes(const cache *item);

/* Both count the index. A shelf is counted with its keeper alone. */
uint64_t cache_reserved_bytes(const cache *item, fl_tier tier);
uint64_t cache_used_bytes(const cache *item, fl_tier tier);

uint64_t cache_stored_rows(const cache *item, fl_tier tier);

/* The average over the rows stored so far; 0 if there are none. */
uint64_t cache_row_bytes(const cache *item);

/* Of all caches and streams. */
uint64_t total_reserved_bytes(const server *self, fl_tier tier);
