/* Inflating a compressed file chunk by chunk, from any chunk on. */
#pragma once

#include "readers/records/access_points.h"
#include "readers/records/open_files.h"

/* A chunk's records in memory. */
typedef struct fl_inflated {
    uint8_t *bytes; /* With FL_EXAMPLE_SLACK after them. */
    uint32_t count;
    bool is_last;    /* Of its file. */
    bool changed;    /* The file did not match the listing afterwards. */
    fl_phrase fault; /* Why no more records follow; empty if nothing is wrong. */

    /* The chunk cache's. */
    fl_chunk *chunk;
    struct fl_inflated *newer;
    atomic_bool was_used;

    uint32_t starts[]; /* Of each record, and the end of the last. */
} fl_inflated;

/* For one thread at a time. It remembers where it stands, so the next chunk needs no access point. */
typedef struct fl_chunk_stream fl_chunk_stream;

/* NULL when memory runs out. To be released with free(). */
fl_chunk_stream *fl_chunk_stream_create(fl_access_points *points, const fl_environment *environment);

/*
 * A fault in the file is no failure: the result then has fewer records, and says why. With `is_new`, the
 * chunk has not been read before, and the access point of the next one is kept.
 */
FL_NODISCARD fl_status fl_chunk_stream_read(fl_chunk_stream *stream, fl_file_user *user,
                                            const fl_record_file *file, int64_t chunk, bool is_new,
                                            fl_inflated **out, fl_error *err);

void fl_inflated_free(fl_inflated *inflated);

/* Put a failed open or read in `fault`; or fail, if the process is to blame and not the file. */
FL_NODISCARD fl_status fl_read_error_as_fault(const fl_record_file *file, int error, fl_phrase *fault,
                                              fl_error *err);
