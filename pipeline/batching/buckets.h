/* Sorting rows into buckets by their length. */
#pragma once

#include "pipeline/batching/batcher.h"

int fl_bucket_of(const fl_buckets *buckets, const fl_row *row);

/* The greatest length in the row's bucket; an error for the last bucket, which has none. */
FL_NODISCARD fl_status fl_bucket_longest(const fl_buckets *buckets, const fl_row *row, int64_t *length,
                                         fl_error *err);
