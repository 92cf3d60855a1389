/* The first half of a regroup stage, as a cursor. A segment must follow it, to assemble its bundles. */
#pragma once

#include "model/regroup.h"
#include "pipeline/run/active.h"

typedef struct fl_regrouper fl_regrouper;

/*
 * `depth` is its last count in an fl_progress. It needs one, or two after the input's if it `restarts`. It
 * starts with an fl_active, and is freed with the plan.
 */
FL_NODISCARD fl_status fl_regrouper_create(const fl_regrouping *how, fl_cursor *inner, int depth,
                                           int own_thread, fl_executor_shared *shared, fl_regrouper **out,
                                           fl_error *err);

/* Name the segment that runs the stage's own ops. */
void fl_regrouper_await(fl_regrouper *self, const fl_active *segment);
