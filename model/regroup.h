/*
 * A regroup stage turns N rows into M, in two halves. It decides, in sequence and cheaply, which rows go
 * together: each such bundle will be one row. Then any worker assembles a bundle. A stage whose bundles all
 * have one size leaves the first half out, and its rows keep their numbers, as a batch's do.
 */
#pragma once

#include "model/context.h"
#include "model/node.h"

/* From decide(): call it again with the same row. Its bundles so far can leave meanwhile. */
#define FL_AGAIN ((fl_status)9)

/* A part of a row, in whatever unit the stage counts. */
typedef struct fl_row_span {
    int64_t start, end;
} fl_row_span;

typedef struct fl_bundle {
    fl_place place; /* Of the row that it becomes. */
    int64_t count;
    const fl_row *rows;
    const fl_row_span *spans; /* One for each row; NULL if the stage has no decide(). */
} fl_bundle;

/* What decide() works on. The functions at the end of this file take it. */
typedef struct fl_bundler {
    const fl_row *row; /* The next of the input. NULL in end(). */
    int64_t turn;      /* How often decide() has returned FL_AGAIN for it. */
    fl_place next; /* The epoch, and how many rows the stage has made in it. With lanes, only the epoch. */
    int lane;
    int64_t note; /* The stage's own. It is 0 at an epoch's start and after a restore. */
} fl_bundler;

/* Returns FL_OK, FL_AGAIN, or a failure, which takes the place of one row. */
typedef fl_status (*fl_decide)(const void *state, fl_bundler *bundler, fl_context *context);

/* One use of a stage, which its definition's `regroup` function fills in at planning. */
typedef struct fl_regrouping {
    const fl_node *node;
    fl_environment *environment;
    const fl_timed_stage *stage; /* The planner's, for a profile. */
    fl_schema in;
    bool in_sequence;  /* The input has no numbers, so only decide() can give bundles a `place`. */
    fl_schema out;     /* Starts as a copy of `in`. A `batch_rank` above in's says that it makes batches. */
    const void *state; /* What the functions get. Starts as the parameters; all else goes in the arena. */

    /* The first half. Without decide(), each bundle is the next `size` rows. */
    fl_decide decide;
    fl_decide end;       /* Optional: after an epoch's last row. */
    int64_t size;        /* With decide(): the same if that holds, the most if it `is_uneven`, or else 0. */
    int open_bundles;    /* How many may be filling at once. Starts as 1. */
    bool drop_remainder; /* Of those that are open at an epoch's end. Otherwise they leave in order. */
    bool is_uneven;      /* How many rows it makes depends on the data, so ranks may differ. */
    /* With no bundle open, decide() needs no earlier row. Otherwise resuming reads the epoch again. */
    bool restarts;
    bool has_lanes; /* It never needs an earlier row, so decide() runs for several rows at once. */
    bool may_block; /* On something that waits for later rows, so decide() needs a thread of its own. */
    /* Instead of all that: each row keeps its place, and is bundled with so many drawn from near it. */
    int partners;
    fl_nodes stages; /* Ops for its rows. After FL_AGAIN, decide() waits until they are idle. */

    /* The second half, for a stage that makes bundles. measure() is optional: it sets each output's type. */
    fl_status (*measure)(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_error *err);
    /* After measure(), `out` has memory to fill. Otherwise set each output as an op's apply() does. */
    fl_status (*assemble)(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_context *context);
    bool only_stacks; /* Rows of equal types are just laid one after another, so ops can write them there. */
    const bool *stacks; /* Optional, without that: each column of which it holds, and which keeps its slot. */
} fl_regrouping;

static inline bool fl_regrouping_batches(const fl_regrouping *how)
{
    return how->out.batch_rank > how->in.batch_rank;
}

/* Put the row, or a part of it, in an open bundle. Gives how many that holds now. */
int64_t fl_bundler_add(fl_bundler *bundler, int bundle, fl_row_span span);

/* Send it off to be assembled, and start it anew. */
void fl_bundler_close(fl_bundler *bundler, int bundle);

/* The rows that an open bundle has so far, until it next changes. NULL if it has none. */
const fl_bundle *fl_bundler_peek(const fl_bundler *bundler, int bundle);

/* For a stage that waits for many rows before it decides: as fl_bundler_add(), with a row of the bundle
 * `from`. */
void fl_bundler_add_from(fl_bundler *bundler, int bundle, int from, int64_t row, fl_row_span span);

/* Let go of an open bundle's rows, once some have been added to another. */
void fl_bundler_drop(fl_bundler *bundler, int bundle);

/* Give a finished row: the bundler's own, or another, which is copied. */
void fl_bundler_give(fl_bundler *bundler, const fl_row *row);
