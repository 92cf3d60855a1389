/* The sequence in which a job's stages are built: as written, but with the cache beneath every order. */
#pragma once

#include "pipeline/job/nodes.h"

/* An order, a regroup stage, or, if `node.def` is NULL, a run of ops. */
typedef struct fl_stage {
    fl_node node;
    fl_nodes ops;
    int ops_before; /* How many are written before it. */
    bool is_moved;  /* From where it is written, to its place around the job's shuffle. */
} fl_stage;

typedef struct fl_layout {
    fl_node *ops; /* All of them, as written. The cached ones and each run are parts of it. */
    int op_count;
    fl_nodes cached_ops;
    const fl_node *cache;
    int count;
    fl_stage *stages; /* Those after the cache. */
} fl_layout;

/* The cache among the job's stages, or NULL. */
const fl_node *fl_layout_cache(const fl_job_params *job);

/* What a cache cannot follow. */
typedef struct fl_obstacle {
    const fl_node *node;    /* NULL if there is nothing. */
    const char *objection;  /* To follow "which". */
    const fl_node *counter; /* The stage that the objection speaks of, if any. */
} fl_obstacle;

/* The first in the source and in the stages before `end`. */
fl_obstacle fl_layout_obstacle(const fl_job_params *job, int end, int on_error);

/* Refuse a cache whose rows would not be the same in every epoch and for every job. */
FL_NODISCARD fl_status fl_layout_check(const fl_job_params *job, fl_error *err);

/* Whether it is a `pack` that any shard is moved after. */
bool fl_packs_for_all_ranks(const fl_node *node);

/* A `most_per_epoch` above 0 adds a `take` after the shard. */
FL_NODISCARD fl_status fl_layout_of(const fl_job_params *job, int64_t most_per_epoch, fl_arena *arena,
                                    fl_layout *out, fl_error *err);

/* Whether the job has a stage that reads in sequence, whatever its `on_error`. */
bool fl_layout_counts_in_sequence(const fl_job_params *job);
