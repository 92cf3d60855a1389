/* The sink is the layer that hands each item to the job's writer. It leaves out what others have written. */
#pragma once

#include "pipeline/ranks/launcher.h"
#include "pipeline/run/layer.h"

typedef struct fl_sink fl_sink;

typedef struct fl_sink_request {
    fl_purpose purpose; /* To describe, the output is checked and nothing on disk is touched. */
    fl_ranks ranks;
    bool in_sequence; /* `*top` follows a cursor, so its rows cannot be asked for by position. */
    bool never_ends;
} fl_sink_request;

/* Narrows `*top` to the positions that this process must write. The sink lives as long as the plan. */
FL_NODISCARD fl_status fl_sink_open(fl_plan *plan, const fl_sink_request *request, fl_source **top,
                                    fl_error *err);

/* Put the plan's sink, if it has one, on top of `*top`. */
void fl_sink_wrap(fl_plan *plan, fl_layer **top);
