/* A job's values checked against the parameter tables, as a tree of nodes. */
#pragma once

#include "pipeline/job/job.h"

typedef enum fl_on_error {
    FL_RAISE,
    FL_SKIP,
    FL_REPLACE
} fl_on_error;

typedef struct fl_job_params {
    fl_nodes source, shuffle, shard, stages, output;
    int64_t seed, engine_seed;
    int on_error;
} fl_job_params;

extern const fl_def fl_job_def;

/* The parameter that `def` has by its role and does not list: `column`, `columns`, `with_index` or
 * `force`; or NULL. */
const fl_param *fl_implicit_param(const fl_def *def);

/* The nodes live in `arena` and borrow nothing from the job but its arrays' values. */
FL_NODISCARD fl_status fl_job_nodes(const fl_job *job, fl_arena *arena, fl_node *out, fl_error *err);

/* The same for a part of a job, which need not have a source. */
FL_NODISCARD fl_status fl_job_part_nodes(const fl_job *job, fl_arena *arena, fl_node *out, fl_error *err);
