/* Making, growing and measuring the volumes that related caches share. */
#pragma once

#include "cache_server/server.h"

/* With no memory and no file. NULL if memory ran out. */
shelf *shelf_create(const cache_identity *identity);

/* It has no memory. Its spill file is deleted unless that is to be kept. */
void shelf_free(server *self, shelf *place, bool keeps_file);

/* Sealed against shrinking, so that no client can meet a SIGBUS. Returns 0 or an errno value. */
int make_memory(const char *name, int *fd);

/* The same with its pages reserved, and mapped. NULL, with errno set and no descriptor, on failure. */
void *make_mapped_memory(const char *name, uint64_t size, int *fd);

/* Give it empty slabs. Returns 0 or an errno value. */
int shelf_load(shelf *place);
void shelf_unload(server *self, shelf *place);

/* Reserve more pages, and offer them to clients unless they are `for_server`. Returns 0 or an errno value. */
int shelf_grow(shelf *place, unsigned volume, uint64_t bytes, bool for_server);

/* See to it that nothing before `end` is handed out any more. */
void shelf_take_up_to(shelf *place, unsigned volume, uint64_t end);

/* Where the part that has been handed out ends. */
uint64_t shelf_taken(const shelf *place, unsigned volume);

/* After holes have been punched. */
void shelf_count_holes(shelf *place, unsigned volume);

uint64_t shelf_reserved_bytes(const shelf *place, fl_tier tier);
uint64_t shelf_used_bytes(const shelf *place, fl_tier tier);

/* Of memory and of spill files: what the kernel allocates at a time. */
uint64_t round_to_pages(uint64_t bytes);
