/* The sink is the layer that hands each item to the job's writer. It leaves out what others have written. */
#pragma once

#include "pipeline/ranks/launcher.h"
#include "pipeline/run/layer.h"

typedef struct fl_sink fl_sink;

/*
 * Narrows `*top` to the positions that this process must write, unless it `follows_cursor` and so has none. A
 * plan that is only to be described has its output checked, with nothing on disk touched. The sink is the
 * plan's.
 */
FL_NODISCARD fl_status fl_sink_open(fl_plan *plan, fl_ranks ranks, bool follows_cursor, fl_source **top,
                                    fl_error *err);

typedef struct fl_listed_part {
    const char *text;
    int64_t items;
} fl_listed_part;

/* For a plan that is to be divided: begin the run, and list what its tasks must write. The list is the
 * plan's. */
FL_NODISCARD fl_status fl_sink_divide(fl_plan *plan, const fl_listed_part **parts, int64_t *count,
                                      fl_error *err);

/* FL_ERR_USAGE while parts are missing. Any other result is final. */
FL_NODISCARD fl_status fl_sink_commit(fl_plan *plan, fl_error *err);

/* Put the plan's sink, if it has one, on top of `*top`. */
void fl_sink_wrap(fl_plan *plan, fl_layer **top);
