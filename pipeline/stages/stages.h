/* The stages that the planner knows by name. */
#pragma once

#include "core/node.h"

extern const fl_def fl_stage_shard, fl_stage_take, fl_stage_batch;

typedef struct fl_count_params {
    int64_t count;
} fl_count_params;

typedef struct fl_batch_params {
    int64_t batch_size;
    bool drop_remainder;
} fl_batch_params;

/* How many shards there are, given the state that the shard's bind() chose. */
int64_t fl_shard_count(const void *state);
