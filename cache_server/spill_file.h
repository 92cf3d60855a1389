/* A cache's spill file, as cache/layout.h describes it. Those that return an int give 0 or an errno value. */
#pragma once

#include "cache_server/server.h"

fl_phrase spill_file_name(const cache *item);

/* Open the file, or make an empty one. */
int spill_file_open(const server *self, cache *item);

uint64_t spill_file_records_start(const server *self, const cache *item);

/* Allocate the disk's blocks up to `size`, so that a full disk shows here and not in a client. */
int spill_file_grow(cache *item, uint64_t size);

/* Count the rows that a persistent cache's file lists, and enter them in its index if it has one. */
uint64_t spill_file_read_entries(const server *self, cache *item);

void spill_file_delete(server *self, cache *item);
