/* What a job reads: it stays the same from plan to plan, and nothing may overwrite it. */
#pragma once

#include "pipeline/plan/plan.h"

/* Open a source that has no jobs of its own, with its snapshot, and note it as an input. */
FL_NODISCARD fl_status fl_plan_open_reader(fl_plan *plan, const fl_node *node, fl_source **out,
                                           fl_error *err);

/* Once the plan knows all that it writes: FL_ERR_JOB if it, or a job around it, would overwrite an input. */
FL_NODISCARD fl_status fl_inputs_check(fl_plan *plan, fl_error *err);

/* The same when a function goes on with a plan that was made outside it. It is quick if nothing is new. */
FL_NODISCARD fl_status fl_inputs_check_again(fl_plan *plan, fl_error *err);
