/* Finding the chunks of one file. */
#pragma once

#include "readers/records/forward.h"

/* What indexing and reading both use. All of it is thread-safe. */
typedef struct fl_record_storage {
    fl_environment *environment;
    const fl_container *container;
    fl_user_cache store;
    fl_access_points points;
    fl_chunk_cache *cache;
    bool lacks_indexes; /* The first of its remote files has none beside it, so the others are not asked. */
    fl_forward_streams *forward; /* NULL unless a file may need them. */
} fl_record_storage;

/* For one thread at a time. Start with { STORAGE, { ENVIRONMENT } }. */
typedef struct fl_indexer {
    fl_record_storage *storage;
    fl_object_user user;
    fl_chunk_stream *stream;
    struct fl_plain_window *plain;
    uint64_t lead; /* How far ahead a remote file is to be fetched. With 0, that grows with `scanned`. */
    uint64_t scanned;
} fl_indexer;

/*
 * Add the next chunk to a list that is not complete, or all of them from an index. A fault in the file
 * is no failure; it becomes the last chunk. What had to be inflated is left in the cache for the workers.
 */
FL_NODISCARD fl_status fl_indexer_step(fl_indexer *indexer, fl_chunk_list *list, fl_error *err);

/* Set the file's compression from its first bytes. */
FL_NODISCARD fl_status fl_indexer_find_compression(const fl_container *container, fl_object_user *user,
                                                   fl_record_file *file, fl_error *err);

/* Store how far a remote file has been counted, so that a resumed run need not fetch that again. */
void fl_indexer_save_progress(const fl_record_storage *storage, fl_chunk_list *list);

/* Give a stored index's chunks their `starts`, unless those are lost. One thread at a time. */
FL_NODISCARD fl_status fl_indexer_load_starts(fl_record_storage *storage, fl_chunk_list *list, fl_error *err);

/* Release what it holds. It may go on afterwards. */
void fl_indexer_rest(fl_indexer *indexer);
