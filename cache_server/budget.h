/* Deciding who gets memory and disk, and what has to go for it. */
#pragma once

#include "cache_server/server.h"

/* The most memory that all caches together may have, given the options and the cgroup's limit. */
uint64_t budget_memory_allowance(const fl_command_line *options);

/* Give a cache its index. `refusal` says why not, and what to change. */
bool budget_load(server *self, cache *item, fl_error *refusal);

/* Reserve pages for at least `size` more bytes in one of a cache's stores. */
bool budget_reserve(server *self, cache *item, unsigned store, uint64_t size, fl_error *refusal);

/* Let clients that were refused ask again. */
void budget_reconsider(server *self);

/* Drop a cache that has no clients, and count its room as free from now on. */
void budget_drop(server *self, cache *item);

/* Drop the idle cache that is least worth keeping. False if none is idle. */
bool budget_drop_one(server *self);
