/*
 * A shard or a split must know how many rows there are, and a filter hides that. One that needs only labels
 * is therefore applied early: to every row, at planning. A split by value is decided the same way.
 */
#pragma once

#include "pipeline/plan/layout.h"
#include "pipeline/plan/plan.h"

/* What the planner has built so far. */
typedef struct fl_early_input {
    fl_source *top;
    const fl_layout *layout;
    int applied_ops; /* Those of the layout that `top` has been through. */
    fl_environment *environment;
    const fl_listener *on_bad_row; /* NULL if a bad row is a failure. */
} fl_early_input;

typedef struct fl_early_place {
    int stage;      /* The one that the filter goes before; -1 if it stays where it is written. */
    bool for_split; /* Otherwise for a shard. */
} fl_early_place;

/* For one of the layout's ops. With `is_dealt_later`, an outer job will shard or split this one's rows. */
fl_early_place fl_early_place_of(const fl_layout *layout, int op, bool is_dealt_later, const fl_plan *plan);

/* Whether the job will shard or split its source's rows, and wants them without gaps. */
bool fl_early_wants_no_gaps(const fl_job_params *job, const fl_plan *plan);

/* Gives a state for fl_kept_order. Where that cannot be done it gives NULL, and why in `obstacle`. */
FL_NODISCARD fl_status fl_early_filter(const fl_early_input *input, int op, const void **state,
                                       const char **obstacle, fl_error *err);

/* The same for a split by value, for which an obstacle is a failure. */
FL_NODISCARD fl_status fl_early_split(const fl_early_input *input, const fl_stage *split, const void **state,
                                      fl_error *err);
