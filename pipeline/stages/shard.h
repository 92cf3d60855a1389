/* What the planner needs of the shard stage beyond its order. */
#pragma once

#include "model/node.h"
#include "pipeline/stages/ordered.h"

typedef struct fl_shard_params {
    int64_t num_shards, shard_id, num_machines;
    int remainder;
    bool with_valid, machine_local;
} fl_shard_params;

/* Fill in what is left to the launcher. `num_machines` becomes 1 unless the shard is machine-local. */
FL_NODISCARD fl_status fl_shard_resolve(fl_shard_params *params, const fl_environment *environment,
                                        fl_error *err);

/* Add the column `valid` to an opened shard's rows. */
FL_NODISCARD fl_status fl_with_valid_open(fl_source *shard, fl_arena *arena, fl_source **out, fl_error *err);

/* Whether the node is a shard stage that leaves its rank to the launcher. */
bool fl_is_automatic_shard(const fl_node *node);
