/* Indexes kept in the user's cache directory. Any failure here only means that a file is scanned again. */
#pragma once

#include <limits.h>

#include "readers/records/chunk.h"

/* Of all that is stored. It is part of the folder's name, so releases do not disturb each other. */
#define FL_INDEX_VERSION 2

typedef struct fl_index_store {
    const char *folder; /* NULL if the user has no cache directory. */
} fl_index_store;

fl_index_store fl_index_store_find(fl_arena *arena);

/* Where something about `file` is kept. A file's new version takes the place of its old one. */
bool fl_index_store_path(const fl_index_store *store, const fl_record_file *file, const char *extension,
                         char path[PATH_MAX]);

bool fl_index_store_make_folder(const fl_index_store *store);

/* The seed of every checksum, so that what was stored for another file or version fails it. */
uint64_t fl_index_store_seed(const fl_record_file *file);

/* Complete an empty list with chunks that have no `starts`, or leave it empty. */
void fl_index_store_load(const fl_index_store *store, fl_chunk_list *list);

/* Read the `starts` of such a list, one chunk's after another's. */
bool fl_index_store_load_starts(const fl_index_store *store, const fl_chunk_list *list, uint32_t *starts);

/* The list is complete and has no fault. */
void fl_index_store_save(const fl_index_store *store, const fl_chunk_list *list);
