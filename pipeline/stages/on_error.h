/* `on_error: skip` and `on_error: replace`. */
#pragma once

#include "core/source.h"
#include "pipeline/job/job.h"

/* Reports each bad row of `inner`, then leaves a gap or, if it `replaces`, asks again with the next attempt.
 */
FL_NODISCARD fl_status fl_guard_open(fl_source *inner, bool replaces, fl_listener listener, fl_arena *arena,
                                     fl_source **out, fl_error *err);

/* Answers a later attempt with another of `inner`'s rows. It lies beneath any shard, so ranks agree on which.
 */
FL_NODISCARD fl_status fl_substitutes_open(fl_source *inner, fl_environment *environment, fl_source **out,
                                           fl_error *err);
