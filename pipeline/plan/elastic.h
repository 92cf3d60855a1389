/*
 * A place in an epoch that means the same for any number of ranks.
 *
 * The shards, batches and one repeat that end a plan only regroup the order beneath them, which all ranks
 * share. A rank's count of batches leads down through them to how much of that order the ranks have used
 * between them, and other ranks find their own counts on the way back up. Where a shard or a batch would then
 * start between two of its usual steps, it gets a resume offset for that epoch. No source's length ever
 * changes.
 */
#pragma once

#include "pipeline/plan/plan.h"

typedef struct fl_shared_place {
    int64_t pass;     /* Of the repeat, if there is one. */
    int64_t position; /* The first that no rank has had. It may lie past the end. */
    int64_t machines; /* That the order was shuffled for. */
} fl_shared_place;

typedef struct fl_elastic {
    const char *held_by; /* The stage that ties the plan to its number of ranks; NULL if none does. */
    bool is_own;         /* Each rank is at a place that only it knows. */
    /* Where and how rows are dealt, which is the same on all ranks; and that with `pad` or `drop` for
     * `exact`, which changes no place of a rank's own. */
    fl_hash dealings[3];

    const fl_step *base;  /* The source, or the last stage that does more than regroup. */
    const fl_step *batch; /* The last batch stage, if any. */
    bool batch_follows_base;
} fl_elastic;

fl_elastic fl_elastic_of(const fl_plan *plan);

/* These two are for a plan that nothing holds. `next` is a place in its output. */
FL_NODISCARD fl_status fl_elastic_place(const fl_elastic *elastic, fl_place next, fl_shared_place *out,
                                        fl_error *err);

/* Splice the plan to go on from `place` in next->epoch, and set next->index. A failure changes nothing. */
FL_NODISCARD fl_status fl_elastic_enter(fl_plan *plan, const fl_elastic *elastic, fl_shared_place place,
                                        fl_place *next, fl_error *err);

/* Take all resume offsets out. */
void fl_elastic_reset(fl_plan *plan);
