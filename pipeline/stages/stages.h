/* The stages that the planner knows by name. */
#pragma once

#include "core/node.h"

extern const fl_def fl_stage_repeat, fl_stage_shard, fl_stage_take;

typedef struct fl_count_params {
    int64_t count;
} fl_count_params;
