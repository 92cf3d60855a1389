/*
 * One file may hold the state of several ranks. While they stand at different places it has, beside a state's
 * usual keys, `ranks`: their `count`, a hash of where they `began`, and the `states` of those that have
 * saved, by rank. The usual keys serve the others that will save here too. Any other rank is served by those
 * states, if they were saved `in_step` and agree. Once all have saved the same state, only that is left.
 */
#pragma once

#include "base/value.h"
#include "pipeline/plan/plan.h"

#define FL_STATE_VERSION 2

/* This rank's state: `root` itself, or one within it. */
FL_NODISCARD fl_status fl_shared_state_pick(const fl_value *root, const fl_plan *plan, bool will_save,
                                            const fl_value **out, fl_error *err);

/* Of the place that one rank's state stands for. */
fl_hash fl_shared_state_hash(const fl_value *state);

/* What a file that holds `earlier`, which may be NULL, is to hold. `start` is the hash of where this rank
 * began. */
const fl_value *fl_shared_state_merge(const fl_plan *plan, fl_hash start, const fl_value *earlier,
                                      const fl_value *own, bool in_step, fl_arena *arena);
