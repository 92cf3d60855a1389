/* Sorting rows into buckets by their length. */
#pragma once

#include "model/cursor.h"
#include "pipeline/batching/batcher.h"

/* A cursor that gives each full bucket's rows together, and marks the last as closing a batch. */
FL_NODISCARD fl_status fl_bucket_cursor_create(const fl_buckets *buckets, fl_cursor *inner, fl_arena *arena,
                                               fl_cursor **out, fl_error *err);

/* The greatest length in the row's bucket; an error for the last bucket, which has none. */
FL_NODISCARD fl_status fl_bucket_longest(const fl_buckets *buckets, const fl_row *row, int64_t *length,
                                         fl_error *err);
