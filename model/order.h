/* An order is a pure function from a position to an index. No data moves, and resuming sets a counter. */
#pragma once

#include "model/cursor.h"
#include "model/node.h"
#include "model/source.h"

/* Where a stage goes, among the job's own `shuffle` and `shard`, if only ops are written before it. */
typedef enum fl_placement {
    FL_AS_WRITTEN,
    FL_BEFORE_SHUFFLE,
    FL_BEFORE_SHARD
} fl_placement;

/* One rank's part of an order's input. */
typedef struct fl_share {
    int64_t count, id;
    int64_t machines; /* Above 1 if each keeps to its own rows. */
    bool in_turns;    /* Position i is one of the i-th `count` inner ones, so other ranks can take over. */
    bool uneven;      /* The ranks' lengths may differ. */
    bool in_runs;     /* Each rank has consecutive positions. */
    bool pads;
    bool shuffles;     /* As it deals. */
    bool is_automatic; /* The launcher gives the rank. */
    bool is_machine_local;
    bool marks_padding;
} fl_share;

typedef enum fl_cut {
    FL_CUTS_NOTHING,
    FL_CUTS_START, /* As `skip` does. */
    FL_CUTS_END    /* As `take` does. */
} fl_cut;

/* The ranks that rows in blocks are laid out for. Each has a lane: a run of the order that only it reads. */
typedef struct fl_lanes {
    int64_t count, machines;
} fl_lanes;

/* From this position of an epoch on, what was left of it was divided into these lanes. */
typedef struct fl_deal {
    int64_t start;
    fl_lanes lanes;
} fl_deal;

/* How a stage goes on with an epoch that other ranks began. See pipeline/plan/elastic.h. */
typedef struct fl_resume_offset {
    int64_t epoch;
    int64_t first;        /* The position at which it goes on, */
    int64_t start;        /* and the first inner one that is left. */
    int64_t machines;     /* For a shuffle instead: how many that epoch was shuffled for. */
    const fl_deal *deals; /* For lanes instead: how that epoch has been divided, from its start. */
    int64_t deal_count;
} fl_resume_offset;

/* Where a position's `stride` inner ones start. `offset` may be NULL. */
static inline int64_t fl_resume_offset_start(const fl_resume_offset *offset, int64_t index, int64_t stride)
{
    return offset ? fl_count_add(offset->start, fl_count_multiply(index - offset->first, stride))
                  : fl_count_multiply(index, stride);
}

typedef struct fl_partition {
    int64_t (*seed)(const void *params);
    /* The column whose value chooses a row's part, and then bind() only checks; NULL if its position does. */
    const char *(*column)(const void *params);
    bool (*keeps)(const void *params, const fl_tensor *value);
} fl_partition;

/* What the program says of the function that picks an order's rows. */
typedef struct fl_picking {
    bool with_keys, is_dealt, looks_ahead;
    bool renames_rows; /* The key takes the place of the row's number, and the epoch stays. */
} fl_picking;

typedef enum fl_shuffle_unit {
    FL_BY_AUTO,
    FL_BY_ROWS,
    FL_BY_BLOCKS,
    FL_BY_FILES
} fl_shuffle_unit;

/* What a stage asks for that the planner may do by blocks. */
typedef struct fl_shuffling {
    bool shuffles;
    fl_shuffle_unit by;
    int64_t buffer_size;
    const struct fl_order *rest; /* A sampler's: all that is left for it to do then. */
} fl_shuffling;

/* Each function gets the `state` that bind() chose, which starts as the parameters. */
typedef struct fl_order {
    /* Optional: check the parameters, and prepare for this input. `inner` is NULL after a cursor. */
    fl_status (*bind)(const void **state, fl_source *inner, fl_environment *environment, fl_error *err);

    /* How many inner rows must be counted to tell whether `wanted` positions exist. Without it: all. */
    int64_t (*needs)(const void *state, int64_t wanted);

    /* How many positions `rows` inner rows give. */
    int64_t (*length)(const void *state, int64_t rows);

    /* Instead of those two, for an order that counts its input by itself. As a source's reach(). */
    fl_status (*reach)(const void *state, int64_t wanted, int64_t *count, fl_error *err);

    /* The inner place of a position. `rows` is FL_ENDLESS until needs() has led past the end. */
    fl_place (*locate)(const void *state, int64_t rows, fl_place position);

    /* Instead of locate(), for the shuffle and what deals in turns. `offset` is NULL unless one applies. */
    fl_place (*locate_with_offset)(const void *state, int64_t rows, const fl_resume_offset *offset,
                                   fl_place position);

    /* Instead of locate(), for an order of rows that may fail. The message goes in the context. */
    fl_status (*pick)(const void *state, fl_place *place, int64_t *key, fl_context *context);
    /* Optional, as pick(): another row in place of a bad one, for `on_error: replace`. */
    fl_status (*substitute)(const void *state, int attempt, fl_place *place, int64_t *key,
                            fl_context *context);
    fl_picking (*picking)(const void *state); /* With pick(). Says whether that sets `key`. */

    /* Optional: the same stage for rows that come in sequence. Its cursor has a count, unless it is a shard.
     */
    const fl_cursor_kind *in_sequence;

    /* Only for an order that keeps one rank's part. */
    fl_share (*share)(const void *state);
    /*
     * The same before bind(), as far as the parameters and the launcher tell. A count of 0 if they are wrong.
     * Without an environment, only what the parameters ask for.
     */
    fl_share (*foresee_share)(const void *params, const fl_environment *environment);
    /* If its share `marks_padding`: wrap the opened order in a source that says which rows are padding. */
    fl_status (*mark_padding)(fl_source **top, fl_arena *arena, fl_error *err);

    /* Only for the shuffle: the parameters of one that keeps each of these machines to its own rows. */
    const void *(*confine)(const void *params, int64_t machines, fl_arena *arena);
    int64_t (*machines)(const void *state);

    /* Only for the shuffle and the samplers that can go by blocks. */
    fl_shuffling (*shuffling)(const void *params);
    /* Only for a shuffle: what it becomes, with the same state, when a later one makes it needless. */
    const struct fl_order *unshuffled;
    /* Optional, for an order that has blocks of its own. */
    fl_row_block (*block_at)(const void *state, int64_t position);

    /* Only for an order that keeps one of several disjoint parts. */
    const struct fl_partition *partition;

    fl_placement placement;
    fl_cut cuts;       /* If it is not 0, or it `makes_passes`, its state is its parameters. */
    bool counts_rows;  /* It picks rows by count, so gaps in its input must be closed first. */
    bool varies;       /* With the epoch. */
    bool keeps_all;    /* Which rows it gives does not depend on their order. */
    bool makes_passes; /* Over its input, each of which is an epoch there. */
    bool scatters;     /* It reads at random, whatever blocks its input has. */
    bool repeats_rows; /* Within an epoch, so positions must join in keying the random numbers. */
    bool is_the_shard; /* It changes no row, so jobs that differ only in it are one job on several ranks. */
} fl_order;

/* NULL for a node of another role, or one with no definition. */
static inline const fl_order *fl_node_order(const fl_node *node)
{
    return node->def ? node->def->order : NULL;
}

/* What a node's parameters ask for, whatever the launcher says. Zeroed if it deals nothing. */
static inline fl_share fl_written_share(const fl_node *node)
{
    const fl_order *order = fl_node_order(node);
    return order && order->is_the_shard ? order->foresee_share(node->params, NULL) : (fl_share){ 0 };
}
