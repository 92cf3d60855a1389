/* A sequential reader as a cursor. A thread of its own reads ahead, since the reader may block. */
#pragma once

#include <pthread.h>

#include "model/sequential.h"
#include "pipeline/run/segment.h"

#define FL_FEED_ITEMS 64

typedef struct fl_feed {
    fl_cursor cursor;
    fl_source *reader;
    fl_executor_shared *shared;
    fl_row_allocator allocator;
    pthread_cond_t room; /* Signalled when fl_feed_read() may have something to do again. */

    fl_place next;
    int64_t end_epoch;
    int64_t restores; /* A row that was being read across one is of no use. */

    int first, count;
    size_t bytes;
    fl_item ring[FL_FEED_ITEMS];
} fl_feed;

/* It is freed with the arena, once its thread has ended. */
FL_NODISCARD fl_status fl_feed_create(fl_source *reader, fl_executor_shared *shared, fl_arena *arena,
                                      fl_feed **out, fl_error *err);

/* Read one item, releasing the executor's `lock` meanwhile. False if none is wanted just now. */
bool fl_feed_read(fl_feed *feed, pthread_mutex_t *lock, fl_context *context);
