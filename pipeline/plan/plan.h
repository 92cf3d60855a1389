/* A plan is a checked job with its sources open: parallel segments separated by cursors. */
#pragma once

#include "ops/chain.h"
#include "pipeline/job/nodes.h"
#include "pipeline/run/feed.h"

/* One node of the job, where the planner put it. */
typedef struct fl_step {
    struct fl_step *next;
    const fl_node *node;
    fl_schema columns;     /* Those that it makes or changes. */
    const fl_chain *chain; /* For an op, with its link. */
    const fl_link *link;
    fl_ordered *ordered; /* For a batch, or an order that needs no cursor. */
    bool sequential;     /* It needs a cursor. */
} fl_step;

typedef struct fl_plan {
    fl_environment environment;
    fl_workshop workshop;
    fl_listener on_warning, on_bad_row;
    fl_node job;

    fl_source *reader;
    fl_step *steps, *last_step;
    const fl_node *cache;
    fl_source *cache_input;
    uint32_t cache_id;
    int64_t shards, shard_id;
    bool has_shard, has_nested_shards;
    fl_hash state_identity; /* Zero until a state needs it. */

    fl_feed *feed; /* NULL unless the reader is sequential. */
    fl_segment *last_segment;
    fl_cursor *output;
    fl_schema schema;
    fl_source *whole;     /* The job as one source; NULL if it has gaps or cursors. */
    fl_source *counter;   /* Has as many rows as the job has items; NULL if only a run would tell. */
    struct fl_sink *sink; /* NULL unless the job has an output and is to be run. */
} fl_plan;

typedef enum fl_purpose {
    FL_TO_RUN,
    FL_TO_DESCRIBE /* The cache is left out, so no server is contacted. */
} fl_purpose;

/* Warnings are delivered before it returns. The plan borrows nothing from the job. */
FL_NODISCARD fl_status fl_plan_create(const fl_job *job, fl_purpose purpose, fl_plan **out, fl_error *err);

void fl_plan_deliver_warnings(fl_plan *plan);

/* Accepts NULL. */
void fl_plan_free(fl_plan *plan);
