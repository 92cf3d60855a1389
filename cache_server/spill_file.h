/* A shelf's spill file, as cache/layout.h describes it. Those that return an int give 0 or an errno value. */
#pragma once

#include "cache_server/server.h"

fl_phrase spill_file_name(const shelf *place);

/* Open the file, or make an empty one. */
int spill_file_open(const server *self, shelf *place);

/* Allocate the disk's blocks up to `size`, so that a full disk shows here and not in a client. */
int spill_file_grow(shelf *place, uint64_t size);

/* Where a cache's table lies; empty if it has none. */
fl_volume_range spill_file_table(const cache *item);

typedef void card_visitor(void *argument, int64_t number, fl_card card);

/* Each card in the cache's table. Its entry is empty unless it points into the file. */
int spill_file_visit_cards(const cache *item, card_visitor *visit, void *argument);

/* Forget the copy on disk of cards [first, end). */
void spill_file_clear_cards(const cache *item, int64_t first, int64_t end);

/* At a start, for each cache in the catalogue, before any file grows. */
int spill_file_restore(const server *self, cache *item);

/* Start flushing the cache's file if it has changed. True if it has not. */
bool spill_file_sync(server *self, cache *item);

void spill_file_delete(server *self, shelf *place);
