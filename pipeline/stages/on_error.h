/* `on_error: skip` and `on_error: replace`. */
#pragma once

#include "model/source.h"
#include "pipeline/job/job.h"

typedef enum fl_remedy {
    FL_LEAVE_GAP,
    FL_ASK_AGAIN,    /* With the next attempt. */
    FL_LEAVE_VACANCY /* For pipeline/stages/stand_in_cursor.h. */
} fl_remedy;

/* Reports each bad row of `inner`, and applies the remedy. */
FL_NODISCARD fl_status fl_guard_open(fl_source *inner, fl_remedy remedy, fl_listener listener,
                                     fl_arena *arena, fl_source **out, fl_error *err);

/* Answers a later attempt with another of `inner`'s rows. It lies beneath any shard, so ranks agree. */
FL_NODISCARD fl_status fl_substitutes_open(fl_source *inner, fl_environment *environment, fl_source **out,
                                           fl_error *err);

/* Have the listener told of the context's error, when the row that is being made is delivered. */
FL_NODISCARD fl_status fl_report_bad_row(fl_listener listener, fl_context *context);
