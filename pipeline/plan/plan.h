/* A plan is a checked job with its sources open: parallel segments separated by cursors. */
#pragma once

#include "model/sequential.h"
#include "ops/chain.h"
#include "pipeline/job/nodes.h"
#include "pipeline/plan/agreement.h"
#include "pipeline/run/segment.h"

/* One node of the job, where the planner put it. */
typedef struct fl_step {
    struct fl_step *next;
    const fl_node *node;
    fl_schema columns;     /* Those that it makes or changes. */
    const fl_chain *chain; /* For an op, with its link. */
    const fl_link *link;
    const fl_regrouping *regrouping;
    fl_ordered *ordered; /* For an order that needs no cursor, or bundles of one size. */
    bool sequential;     /* It needs a cursor. */
} fl_step;

typedef enum fl_purpose {
    FL_TO_RUN,
    FL_TO_DIVIDE,  /* Its output is started, for tasks to write. The cache is left out here too. */
    FL_TO_DESCRIBE /* The cache is left out, so no server is contacted. */
} fl_purpose;

/* A source that has no jobs of its own. */
typedef struct fl_opened_reader {
    const struct fl_opened_reader *next;
    const fl_node *node;
    const fl_source *source;
} fl_opened_reader;

/* How the epoch of a saved state was laid out, where the job would now do otherwise. */
typedef struct fl_plan_choices {
    int64_t engine_seed; /* The one that decided the order; 0 for none. */
    bool is_for_ops_too;
    bool leaves_filters_in_place; /* As release 0.1 did, and as a single rank does. */
    bool filters_for_one_rank;    /* Early, as the several ranks did that began the epoch. */
    bool orders_as_released;      /* Compressed files, that is. */
    bool mixes_as_released;
    fl_lanes lanes;   /* That blocks were shuffled for; a count of 0 if none were. */
    bool needs_lanes; /* Other ranks have had parts of it, so even a single rank has a lane. */
} fl_plan_choices;

/* What `cache: auto` has become, in a job or in one of its parts. */
typedef struct fl_cache_choice {
    struct fl_cache_choice *next;
    const char *source;
    const char *after;  /* The name of a source or op; NULL for no cache. */
    const char *before; /* That of the next op, if the cache might have followed it. */
    const char *reason;
    int64_t bytes, budget;
} fl_cache_choice;

/* A cache that follows a program's function. */
typedef struct fl_function_cache {
    const struct fl_function_cache *next;
    const void *params;
    uint32_t id;
} fl_function_cache;

#define FL_ALL_COUNTS (FL_MAX_CURSORS + 1)

typedef struct fl_plan {
    fl_purpose purpose;
    const fl_plan_choices *choices; /* NULL unless it is made to finish such an epoch. */
    fl_environment environment;
    fl_executor executor;
    fl_listener on_warning, on_bad_row;
    fl_node job;

    const fl_path_list *inputs, *outputs; /* The caller's. */
    fl_snapshots snapshots;               /* One for each of the readers, once they are open. */
    const fl_opened_reader *readers;
    int reader_count;
    fl_source *reader;
    fl_step *steps, *last_step;
    const fl_node *cache;
    fl_source *cache_input;
    fl_cache_choice *cache_choices;
    uint32_t cache_id;
    const fl_function_cache *function_caches;
    int64_t shards, shard_id;
    fl_ranks ranks; /* The launcher's; rank 0 of 1 if it has none, or they are wrong. */

    bool has_shard, has_nested_shards;
    bool is_dealt_by_program; /* Its sampler gives each rank its own rows. */
    bool has_equal_shard;     /* One of several ranks, with `pad` or `drop`. */
    bool must_be_equal;       /* It is automatic. MindSpore's own numbers only draw a warning. */
    bool is_gathered;         /* A job around it writes all the ranks' rows, so it is the only rank. */
    bool has_early_filter;
    bool shuffles_by_blocks, deals_by_blocks; /* In any of its jobs. */
    fl_shuffle_unit shuffled_by; /* That of the last shuffle of all rows; FL_BY_AUTO without one. */
    fl_lanes shuffled_for;       /* This and the next two are the outermost job's. */
    fl_ordered *lanes;           /* NULL if it has none. It is no step, */
    const fl_step *before_lanes; /* and follows this one. */
    const char *filter_obstacle; /* Why another could not be applied early. */
    fl_hash split_seeds;
    fl_agreement agreement;
    unsigned stand_in_depths; /* A bit for each such cursor. */
    fl_hash state_identity;   /* Zero until a state needs it. */

    bool has_feed;             /* One of its readers is sequential. */
    const char *sequential_by; /* The first stage after which a count of items tells no place. */
    /* How many of a state's counts hold only for the rank that saved it. Any rank can go by the others. */
    int own_counts;
    bool never_ends;
    int64_t batch_size; /* Of the last batch stage: 0 without one, and -1 if it varies. */
    fl_schema schema;
    fl_source *whole;     /* The job as one source; NULL if it has gaps or cursors. */
    fl_source *counter;   /* Has as many rows as the job has items; NULL if only a run would tell. */
    struct fl_sink *sink; /* NULL unless the job has an output and is to be run or divided. */
    const struct fl_assignment *part;

    /* For pipeline/helpers/. A plan that finishes an epoch shares the usual one's inbox or errand. */
    bool is_shared_out;             /* It has helpers, or is one. */
    struct fl_errand *errand;       /* In a helper. */
    struct fl_inbox *inbox;         /* In the other. */
    fl_source *helped;              /* What the helpers compute. */
    const fl_bundled *helped_batch; /* The one right above that, or NULL if that is the whole job. */
    fl_segment *rationed;
    fl_hash shared_identity; /* Zero until a brief needs it. */
} fl_plan;

static inline const fl_job_params *fl_plan_job(const fl_plan *plan)
{
    return plan->job.params;
}

/* What an engine's seed has added to the order's. */
static inline int64_t fl_plan_engine_seed(const fl_plan *plan)
{
    return (int64_t)(plan->environment.order_seed - (uint64_t)fl_plan_job(plan)->seed);
}

/* The same on every machine, whatever `cache: auto` has chosen there. */
static inline bool fl_plan_may_cache(const fl_plan *plan)
{
    return plan->cache || plan->cache_choices;
}

static inline void fl_plan_deliver_warnings(fl_plan *plan)
{
    fl_deliver_warnings(&plan->environment, plan->on_warning.callback, plan->on_warning.user);
}
