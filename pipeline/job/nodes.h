/* A job's values checked against the parameter tables, as a tree of nodes. */
#pragma once

#include "pipeline/job/job.h"

typedef enum fl_on_error {
    FL_RAISE,
    FL_SKIP,
    FL_REPLACE
} fl_on_error;

typedef struct fl_job_params {
    fl_nodes source, shuffle, shard, cache, stages, output;
    int64_t seed, engine_seed;
    int on_error;
} fl_job_params;

extern const fl_def fl_job_def;

/* What `def` has by its role and does not list: `column`, `columns`, `with_index`, `force`, or NULL. */
const fl_param *fl_implicit_param(const fl_def *def);

/* The nodes live in `arena`, and borrow only the values of the job's arrays. A part needs no source. */
FL_NODISCARD fl_status fl_job_nodes(const fl_job *job, bool is_part, fl_arena *arena, fl_node *out,
                                    fl_error *err);
