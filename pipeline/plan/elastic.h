/*
 * A place in an epoch that means the same for any number of ranks.
 *
 * A plan's last stages, its shards, batches and at most one repeat, only divide up the order beneath them:
 * the base, which all ranks share. Saving turns a rank's count of batches into how much of the base the ranks
 * have used between them. Resuming turns that into each new rank's count. Say 2 ranks have had 5 rows each,
 * so the position is 10. For 3 ranks that is no multiple of 3, so their shard gets a resume offset, which
 * starts its remaining turns at 10. The offset holds for that epoch only, and no source's length changes.
 *
 * Rows in blocks come in lanes (pipeline/blocks/lanes.h) right after the base. Positions count turns there
 * too, and the place then also says how the epoch has been divided so far.
 */
#pragma once

#include "pipeline/plan/plan.h"

typedef struct fl_shared_place {
    int64_t pass;         /* Of the repeat, if there is one. */
    int64_t position;     /* The first that no rank has had. It may lie past the end. */
    int64_t machines;     /* That the order was shuffled for. */
    const fl_deal *deals; /* None for an epoch that has had no lanes. */
    int64_t deal_count;
} fl_shared_place;

typedef struct fl_elastic {
    const char *held_by;  /* The stage that ties the plan to its number of ranks; NULL if none does. */
    bool is_own;          /* Each rank is at a place that only it knows. */
    bool suits_any_ranks; /* In spite of those two: its counts are of rows that all ranks make alike. */
    /* Hashes of where and how rows are dealt: as written, then with `exact` read as `pad` and as `drop`. A
     * rank's own place is the same under all three. */
    fl_hash dealings[3];

    const fl_step *base;  /* The source, or the last stage that does more than divide rows up. */
    const fl_step *batch; /* The last batch stage, if any. */
    bool batch_follows_base;
    fl_ordered *lanes; /* If any. */
} fl_elastic;

fl_elastic fl_elastic_of(const fl_plan *plan);

/* Where all ranks stand, if this one is at `next` in its output. Only without a `held_by`. */
FL_NODISCARD fl_status fl_elastic_place(const fl_elastic *elastic, fl_place next, fl_shared_place *out,
                                        fl_error *err);

/* The same as far down as the source, as if no stage reordered its rows. `*pass` is set only under a repeat.
 */
FL_NODISCARD fl_status fl_elastic_descend(const fl_plan *plan, fl_place *place, int64_t *pass, fl_error *err);

/* The reverse of fl_elastic_place(): set next->index, and whatever resume offsets next->epoch needs. A
 * failure changes nothing. */
FL_NODISCARD fl_status fl_elastic_enter(fl_plan *plan, const fl_elastic *elastic, fl_shared_place place,
                                        fl_place *next, fl_error *err);

/* Take all resume offsets out. */
void fl_elastic_reset(fl_plan *plan);

/* Whether an `exact` shard leaves some rank with fewer items: 1 or 0, or -1 while the rows are uncounted. */
int fl_elastic_is_unequal(const fl_plan *plan);
