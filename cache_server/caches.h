/* Making, measuring and dropping caches. */
#pragma once

#include "cache_server/server.h"

cache *cache_find(const server *self, uint64_t session, fl_hash fingerprint);

/* With no memory yet. NULL if there are too many, or memory ran out. */
cache *cache_add(server *self, const cache_identity *identity);

/* Sealed against shrinking, so that no client can meet a SIGBUS. Returns 0 or an errno value. */
int make_memory(const char *name, int *fd);

/* Give it an index and empty slabs. Returns 0 or an errno value. */
int cache_load(server *self, cache *item);

/* Free its memory, telling any clients why. Its spill file stays. */
void cache_unload(server *self, cache *item, fl_retirement reason);

/* Forget it, and delete its spill file unless the server is stopping and persistent. It has no clients. */
void cache_drop(server *self, cache *item, fl_retirement reason);

/* The number that listings show. Never 0. */
uint32_t cache_id(const cache *item);

/* Whether the same job has since been run on files that have changed. */
bool cache_is_outdated(const server *self, const cache *item);

/* Both count the index. */
uint64_t cache_reserved_bytes(const cache *item, fl_tier tier);
uint64_t cache_used_bytes(const cache *item, fl_tier tier);

uint64_t cache_stored_rows(const cache *item, fl_tier tier);

/* The average over the rows stored so far; 0 if there are none. */
uint64_t cache_row_bytes(const server *self, const cache *item);

/* Of all caches and streams. */
uint64_t total_reserved_bytes(const server *self, fl_tier tier);

/* Of memory and of spill files: what the kernel allocates at a time. */
uint64_t round_to_pages(uint64_t bytes);
