/* The stages that a job may have without naming them, and the parameters that several share. */
#pragma once

#include "model/node.h"

extern const fl_def fl_stage_shard, fl_stage_take;

typedef struct fl_count_params {
    int64_t count;
} fl_count_params;
