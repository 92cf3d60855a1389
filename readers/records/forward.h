/*
 * Files that have no access points, as Zstandard's. A stream stays with each one that is being read, for
 * whichever worker wants a later chunk, and the chunks that it passes on the way go to the chunk cache.
 */
#pragma once

#include "readers/records/chunk_cache.h"
#include "readers/records/chunk_stream.h"

/* Thread-safe. */
typedef struct fl_forward_streams fl_forward_streams;

static inline bool fl_reads_forwards(const fl_record_file *file)
{
    return file->compression == FL_ZSTD;
}

/* For a reader of so many files. It lives in the arena; NULL when memory runs out. */
fl_forward_streams *fl_forward_streams_create(const fl_container *container, fl_access_points *points,
                                              fl_chunk_cache *cache, int files, fl_arena *arena);

/* The chunk that follows those of an incomplete list, as fl_chunk_stream_read() gives it. */
FL_NODISCARD fl_status fl_forward_index(fl_forward_streams *streams, fl_object_user *user,
                                        const fl_chunk_list *list, fl_loaded_chunk **out, fl_error *err);

/* Put one of the list's chunks in the cache, unless it is there or another thread has claimed it. */
FL_NODISCARD fl_status fl_forward_load(fl_forward_streams *streams, fl_object_user *user,
                                       const fl_chunk_list *list, fl_chunk *chunk, fl_pin *pin,
                                       fl_error *err);
