/* Deciding who gets memory and disk, and what has to go for it. */
#pragma once

#include "cache_server/server.h"

/* The most memory that all caches and streams may have, given the options and the cgroup's limit. */
uint64_t budget_memory_allowance(const fl_command_line *options);

/*
 * Give a cache its index. `refund` is memory that is about to be freed, and for an heir the rows on its shelf
 * make way if nothing else does. `refusal` says why not, and what to change.
 */
bool budget_load(server *self, cache *item, uint64_t refund, fl_error *refusal);

/* Whether the shelf could have this much more memory, with nothing making way. */
bool budget_has_room(const server *self, const shelf *place, uint64_t bytes);

/* Give a loaded cache a table in its spill file, if there is room. */
void budget_add_table(server *self, cache *item);

/* Reserve pages for at least `size` more bytes in one of a cache's volumes. `asker` may be NULL. An empty
 * `refusal` means that it is worth asking again soon. */
bool budget_reserve(server *self, cache *item, const desks *asker, unsigned volume, uint64_t size,
                    fl_error *refusal);

/* For a new stream's table. It evicts only as a last resort: the producer may want an idle cache. */
bool budget_admit_stream(server *self, uint64_t need, fl_error *refusal);

/* What a stream may take once idle caches have made way for `need`. If less, 0 and a `refusal`. */
uint64_t budget_room_for_stream(server *self, uint64_t need, fl_error *refusal);

/* After pages have been reserved, and before they are given back. */
void budget_note_reserved(server *self, fl_tier tier, uint64_t bytes);
void budget_note_freed(server *self, fl_tier tier, uint64_t bytes);

/* Let clients that were refused ask again. */
void budget_reconsider(server *self);

/* Drop a cache that has no clients, and count its room as free from now on. */
void budget_drop(server *self, cache *item, fl_retirement reason);

/* Free the memory of a cache that has no clients. It is dropped, unless it can rest on disk. */
void budget_evict(server *self, cache *victim);

/* Drop the idle cache that is least worth keeping. False if none is idle. */
bool budget_drop_one(server *self);
