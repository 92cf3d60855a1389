/*
 * The planner walks a job's stages and wraps one source around another. Where a stage must read its input in
 * sequence, it ends the segment that it is building, and starts the next on a cursor. These are its parts.
 */
#pragma once

#include "pipeline/plan/layout.h"
#include "pipeline/plan/plan.h"

/* One job's. A job inside a source such as concat has a builder of its own. */
typedef struct fl_builder {
    fl_plan *plan;
    fl_arena *arena;
    fl_error *err;
    const fl_job_params *job;
    bool is_nested;
    bool is_dealt_later;        /* An outer job shards or splits its rows, and wants them without gaps. */
    bool is_weighed;            /* A mix takes its rows, by number. */
    int on_error;               /* The job's, or for a part of a concat perhaps the outer job's. */
    int own_threads;            /* Those taken so far by cursors that run at the same time as its own. */
    const fl_node *outer_cache; /* An outer job's `cache: auto`, which it leaves to its parts, */
    int later_sharers;          /* and how many of those come after this one. */
    fl_layout layout;
    fl_schema read;  /* The columns before any op. */
    int applied_ops; /* How many of the layout's. */

    /* The segment being built. */
    fl_sources sources;
    fl_cursor *input;        /* NULL in the first. */
    fl_source *bottom;       /* What `sources.top` is while the segment would have nothing to do. */
    const fl_ordered *cycle; /* An endless repeat in the first. */
    fl_cursor *stand_ins;    /* The latest such cursor. */

    /* What is known of the items so far. */
    fl_source *counter;    /* After a cursor: has a row for each item. NULL if only a run would tell. */
    const char *gaps_from; /* The first stage that leaves out rows of `sources.top`. */
    const char *uneven_by; /* The first that has made their number depend on the data. */
    bool has_shard_stage;  /* And not only a sampler that deals, which may be the child of another. */
    bool never_ends, has_endless_repeat, is_repeated, is_reshuffled, is_batched;
    int64_t batch_size; /* Of the latest batch stage: 0 without one, and -1 if it varies. */
    bool skips_bad_rows;
    bool is_unguarded; /* A bad row could reach the top without `on_error` having seen it. */

    int64_t shards; /* 0 until there is a shard stage, which may turn out to be the only shard. */
    fl_share share; /* The latest with several ranks. */
    fl_ranks ranks; /* Those that share the job's output; a count of 0 without `shard: auto`. */

    /* Of rows in blocks. */
    fl_lanes shuffled_for, dealt_to; /* They differ in an epoch that other ranks began. */
    int lanes_stage;                 /* The layout's stage that the lanes go before, or -1. */
    const fl_order *sampler_rest;    /* What is left of the stage being added, if that is a sampler. */
    const fl_node *scattered_by; /* A stage that reads them at random, unless a shuffle has mended that. */
} fl_builder;

static inline fl_status fl_build_blame(const fl_builder *b, const fl_node *node, fl_status status)
{
    if (status != FL_OK)
        fl_node_blame(node, b->err);
    return status;
}

#define FL_BUILD_REFUSE(b, node, ...) fl_build_blame(b, node, fl_fail((b)->err, FL_ERR_JOB, __VA_ARGS__))

/* build_job.c */
FL_NODISCARD fl_status fl_build_plan(fl_plan *plan, fl_error *err);
FL_NODISCARD fl_status fl_build_job(fl_builder *b);
FL_NODISCARD fl_status fl_build_ops(fl_builder *b, fl_nodes ops, fl_chain *bound);
FL_NODISCARD fl_status fl_build_record(fl_builder *b, fl_step step);

/* build_source.c, build_order.c and build_regroup.c: a stage of each role. */
FL_NODISCARD fl_status fl_build_source(fl_builder *b);
FL_NODISCARD fl_status fl_build_refuse_gathering(const fl_builder *b);
FL_NODISCARD fl_status fl_build_order(fl_builder *b, const fl_stage *stage);
FL_NODISCARD fl_status fl_build_ordered(fl_builder *b, const fl_node *node, const fl_order *order,
                                        const void *state);
FL_NODISCARD fl_status fl_build_regroup(fl_builder *b, const fl_node *node);

/* build_pack.c */
FL_NODISCARD fl_status fl_build_pack(fl_builder *b, const fl_stage *stage);

/* Weights are to hold in packed rows. So a `pack` after a mix moves into its jobs, with the ops before it. */
FL_NODISCARD fl_status fl_build_pack_parts(fl_builder *b);

/* build_auto_cache.c */

/* Once the source is open: for `cache: auto`, make `job` one that has the cache among its stages. */
FL_NODISCARD fl_status fl_build_auto_cache(fl_builder *b);

/* Before a part is built: hand it the job's `cache: auto`, if the parts have the better places. */
void fl_build_share_auto_cache(const fl_builder *b, int later_parts, fl_builder *part);

/* build_early.c and build_valid_column.c */
FL_NODISCARD fl_status fl_build_early_filters(fl_builder *b, int stage);
FL_NODISCARD fl_status fl_build_split_by(fl_builder *b, const fl_stage *split, const char *column);
FL_NODISCARD fl_status fl_build_valid_column(fl_builder *b, const fl_stage *shard);

/* Whether the job will shard or split its source's rows, and wants them without gaps. */
bool fl_build_wants_no_gaps(const fl_job_params *job, const fl_plan *plan);

/* build_blocks.c */

/* Once the job is laid out: find the ranks that blocks are for. */
void fl_build_foresee_lanes(fl_builder *b);

/* Whether the outermost job has only ops before a shuffle by files, which finds its own substitutes for bad
 * rows. */
bool fl_build_starts_by_files(const fl_builder *b);

/* Before each of the layout's stages, and after the last: a sampler's shuffle of blocks, and the lanes. */
FL_NODISCARD fl_status fl_build_blocks_before(fl_builder *b, int stage);

/* Add a `shuffle` stage that goes by blocks or files. Otherwise `is_added` is false. */
FL_NODISCARD fl_status fl_build_block_shuffle(fl_builder *b, const fl_node *node, bool *is_added);

/* After any other order, whose input was `inner`. */
FL_NODISCARD fl_status fl_build_blocks_after(fl_builder *b, const fl_stage *stage, const fl_source *inner);

/* At the end of the outermost job. */
void fl_build_warn_of_scattering(const fl_builder *b);

/* build_sharing.c */

/* For a machine-local shard: confine the shuffle before it, and refuse whatever else would move its rows. */
FL_NODISCARD fl_status fl_build_confine(fl_builder *b);

/* Note a stage that deals out the rows so far. */
FL_NODISCARD fl_status fl_build_note_share(fl_builder *b, const fl_node *node, fl_share share);

/* Note a program's sampler that gives each rank its own rows. */
FL_NODISCARD fl_status fl_build_note_dealt(fl_builder *b);

/* At the end: refuse shards that must be equal and would not be, and warn where they are ambiguous. */
FL_NODISCARD fl_status fl_build_check_ranks(const fl_builder *b);

/* build_helped.c */

/* In place of the last fl_build_segment(), for a plan that is shared out. */
FL_NODISCARD fl_status fl_build_helped(fl_builder *b);

/* build_segment.c */

/* Let `on_error: replace` pick its substitutes among the rows so far. */
FL_NODISCARD fl_status fl_build_substitutes(fl_builder *b);

/* Apply `on_error` to all that it has not seen yet. */
FL_NODISCARD fl_status fl_build_guard(fl_builder *b);

/* End the segment, unless it has nothing to do, for a cursor that needs `counts` more of an fl_progress. */
FL_NODISCARD fl_status fl_build_segment(fl_builder *b, int counts);

/* Start a segment on this cursor, whose items are the rows of `sources.top`. NULL is a lack of memory. */
FL_NODISCARD fl_status fl_build_on(fl_builder *b, fl_cursor *input);

/* Put a cursor on the input, with `counts` of its own in an fl_progress. */
FL_NODISCARD fl_status fl_build_cursor(fl_builder *b, const fl_cursor_kind *kind, int counts,
                                       const void *state);

/* Put a regroup stage's cursor on the input. `depth` is its last count in an fl_progress. */
FL_NODISCARD fl_status fl_build_regrouper(fl_builder *b, const fl_regrouping *how, int depth);

/* Note the stage that keeps a rank's count of items from telling its place. */
void fl_build_note_sequence(fl_builder *b, const char *name, bool is_uneven);

/* Make `counter` follow an order that a cursor applies. */
FL_NODISCARD fl_status fl_build_count(fl_builder *b, const fl_order *order, const void *state);
