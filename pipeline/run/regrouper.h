/* The first half of a regroup stage, as a cursor. A segment must follow it, to assemble its bundles. */
#pragma once

#include "model/regroup.h"
#include "pipeline/run/active.h"

/* `depth` is its last count in an fl_progress: it needs one, or two if it `restarts`. NULL without memory. */
fl_cursor *fl_regrouper_create(const fl_regrouping *how, fl_cursor *inner, int depth, int own_thread,
                               fl_executor *executor);

/* Name the segment that runs the stage's own ops. */
void fl_regrouper_await(fl_cursor *regrouper, const fl_active *segment);
