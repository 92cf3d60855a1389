/* The stages that the planner knows by name. */
#pragma once

#include "model/node.h"

extern const fl_def fl_stage_repeat, fl_stage_shard, fl_stage_shuffle, fl_stage_skip, fl_stage_take;

typedef struct fl_count_params {
    int64_t count;
} fl_count_params;

typedef struct fl_shuffle_params {
    int64_t buffer_size;
    int64_t machines; /* The planner's, before a machine-local shard. Rows stay within each one's part. */
} fl_shuffle_params;
