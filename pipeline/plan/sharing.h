/* What the planner checks and arranges for a job that several ranks run. */
#pragma once

#include "pipeline/plan/layout.h"
#include "pipeline/plan/plan.h"

/* For a machine-local shard: confine the shuffle before it, and refuse whatever else would move its rows. */
FL_NODISCARD fl_status fl_sharing_confine(fl_layout *layout, const fl_node *source, bool source_varies,
                                          fl_environment *environment, fl_error *err);

/* Among how many ranks a sequential reader's rows have been divided already, as far as can be told. */
int64_t fl_sharing_shards_before(const fl_source *reader, const fl_environment *environment);

/* Whether any of the job's stages, at any depth, deals rows to several ranks. */
bool fl_sharing_is_dealt(const fl_node *job, const fl_environment *environment);

/* Note a stage that deals out the rows of `input`. `earlier` is what the stages before it have dealt. */
FL_NODISCARD fl_status fl_sharing_note(fl_plan *plan, const fl_node *node, const fl_source *input,
                                       fl_share earlier, fl_share share, fl_error *err);

/* After the last stage: set the environment's `process`. */
void fl_sharing_find_rank(fl_plan *plan);

/* Refuse shards that must be equal and would not be. Warn where the ranks' rows are ambiguous. `cause` is the
 * stage that makes the number of items depend on the data, or NULL. */
FL_NODISCARD fl_status fl_sharing_check(fl_plan *plan, const char *cause, fl_error *err);

/* Whether an `exact` shard leaves some rank with fewer items: 1 or 0, or -1 while the rows are not counted.
 */
int fl_sharing_is_unequal(const fl_plan *plan);
