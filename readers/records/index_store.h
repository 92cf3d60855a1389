/* The indexes of files with framing, kept in the user's cache. Any failure only means indexing it again. */
#pragma once

#include "readers/records/container.h"
#include "storage/user_cache.h"

/* Of all that is stored. */
#define FL_INDEX_VERSION 3

/* The seed of every checksum, so that what was stored for another file or version fails it. */
uint64_t fl_index_store_seed(const fl_record_file *file);

/* Complete an empty list with chunks that have no `starts`, or leave it empty. A remote file may
 * get only its first chunks. */
void fl_index_store_load(const fl_user_cache *cache, fl_chunk_list *list);

/* Read the `starts` of such a list, one chunk's after another's. */
bool fl_index_store_load_starts(const fl_user_cache *cache, const fl_chunk_list *list, uint32_t *starts);

/* The list has no fault, and unless its file is remote, it is complete. */
void fl_index_store_save(const fl_user_cache *cache, const fl_chunk_list *list);
