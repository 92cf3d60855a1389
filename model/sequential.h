/* A reader that can only go forwards, such as a generator or a stream. It has no get(). */
#pragma once

#include "model/row_allocator.h"
#include "model/source.h"

/* What lay before the batch stage of another process. */
typedef struct fl_batched {
    int64_t rows;       /* In an epoch; FL_ENDLESS if unknown. */
    int64_t batch_size; /* 1 if there was no such stage, and -1 if it varies. */
    int64_t shards;
} fl_batched;

typedef struct fl_sequential {
    /*
     * Make the row at `place` the item's, in memory from `allocator`. FL_END after each epoch's last row. It
     * runs on one thread of its own, and may block. Places are consecutive unless the iterator is moved.
     */
    fl_status (*next)(fl_source *source, fl_place place, fl_row_allocator *allocator, fl_context *context,
                      fl_item *item);
    bool read_once; /* It cannot go back, so its places are always consecutive: the iterator skips instead. */

    const fl_batched *batched; /* A stream's. */
} fl_sequential;

static inline bool fl_source_is_read_once(const fl_source *source)
{
    return source->sequential && source->sequential->read_once;
}

/* NULL unless it is a stream. */
static inline const fl_batched *fl_source_batched(const fl_source *source)
{
    return source->sequential ? source->sequential->batched : NULL;
}
