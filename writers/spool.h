/* Rows in sequence can be divided among several shards only once they are counted. Their records wait here.
 */
#pragma once

#include "writers/writer.h"

/* A zeroed spool is empty. It holds each record after its size. */
typedef struct fl_spool {
    fl_draft draft;
    /* In its place, where the site stashes: the records since the last stash, and those being taken. */
    fl_buffer newest, oldest;
    int64_t stashes;
    int64_t count, taken;
    uint64_t offset;
} fl_spool;

static inline bool fl_needs_spool(const fl_writer *writer)
{
    return writer->rows->positions == FL_ENDLESS && writer->parts > 1;
}

FL_NODISCARD fl_status fl_spool_add(fl_spool *spool, const fl_writer *writer, const void *record, size_t size,
                                    fl_error *err);

/* Whether the next record belongs to this part. */
static inline bool fl_spool_has(const fl_spool *spool, const fl_writer *writer, int64_t part)
{
    return spool->taken < fl_part_start(part + 1, writer->parts, spool->count);
}

/* Add that record to `out`. The spool's file goes with the last. */
FL_NODISCARD fl_status fl_spool_take(fl_spool *spool, const fl_writer *writer, fl_buffer *out, fl_error *err);

void fl_spool_free(fl_spool *spool);
