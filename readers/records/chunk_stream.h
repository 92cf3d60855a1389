/* Inflating a compressed file chunk by chunk, from any chunk on. */
#pragma once

#include "readers/records/access_points.h"

/* For one thread at a time. It remembers where it stands, so the next chunk needs no access point. */
typedef struct fl_chunk_stream fl_chunk_stream;

/* `user` is borrowed. NULL when memory runs out. */
fl_chunk_stream *fl_chunk_stream_create(const fl_container *container, fl_access_points *points,
                                        fl_object_user *user);
void fl_chunk_stream_free(fl_chunk_stream *stream);

/* Let another thread go on with it. */
void fl_chunk_stream_lend(fl_chunk_stream *stream, fl_object_user *user);

typedef enum fl_chunk_visit {
    FL_CHUNK_FIRST_SEEN, /* The access point of the next one is kept. */
    FL_CHUNK_IN_ORDER,
    FL_CHUNK_AT_RANDOM /* Nothing is read ahead. */
} fl_chunk_visit;

/* A fault in the file is no failure: the result then has fewer records, and says why. */
FL_NODISCARD fl_status fl_chunk_stream_read(fl_chunk_stream *stream, const fl_record_file *file,
                                            int64_t chunk, fl_chunk_visit visit, fl_loaded_chunk **out,
                                            fl_error *err);

/* About which bytes of its file a chunk is inflated from. It errs towards too many. */
fl_byte_range fl_chunk_stream_extent(fl_access_points *points, const fl_chunk *chunk);

/* Put a failed read in `fault`; or fail, if the store or the process is to blame and not the file. */
FL_NODISCARD fl_status fl_read_error_as_fault(const fl_record_file *file, fl_status status,
                                              const fl_error *cause, fl_phrase *fault, fl_error *err);
