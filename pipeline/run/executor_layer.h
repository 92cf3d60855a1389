/* The bottom layer: a plan's executor, and for one epoch perhaps a finisher's. */
#pragma once

#include "pipeline/run/layer.h"

/* Whatever the result, free `out` if it has been set. */
FL_NODISCARD fl_status fl_executor_layer_create(fl_plan *plan, const fl_resume *start, fl_layer **out,
                                                fl_error *err);

/* The plan that gives that epoch's items. */
fl_plan *fl_executor_layer_plan(const fl_layer *layer, int64_t epoch);

/* Safe from any thread. */
void fl_executor_layer_cancel(fl_layer *layer);
