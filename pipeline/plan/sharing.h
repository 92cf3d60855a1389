/* What the planner checks and arranges for a job that several ranks run. */
#pragma once

#include "pipeline/plan/layout.h"
#include "pipeline/plan/plan.h"

/* For a machine-local shard: confine the shuffle before it, and refuse whatever else would move its rows. */
FL_NODISCARD fl_status fl_sharing_confine(fl_layout *layout, const fl_node *source, bool source_varies,
                                          fl_environment *environment, fl_error *err);

/* Among how many ranks a sequential reader's rows have been divided already, as far as can be told. */
int64_t fl_sharing_shards_before(const fl_source *reader, const fl_environment *environment);

/* Warn if the ranks would all get the same rows, or different numbers of them. */
void fl_sharing_warn(fl_plan *plan, bool leaves_gaps);
