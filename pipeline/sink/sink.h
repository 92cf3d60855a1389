/* A sink hands what an iterator delivers to the job's writer, and leaves out what others have written. */
#pragma once

#include "pipeline/plan/plan.h"
#include "pipeline/ranks/launcher.h"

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

/*
 * Write a delivered item, or finish if it is the epoch's end. `status` is its delivery's, and is returned if
 * all goes well. Any failure is final, since a file would lack that row. `err` is not NULL.
 */
FL_NODISCARD fl_status fl_sink_take(fl_sink *sink, const fl_item *item, fl_status status, fl_error *err);

/* That final failure; FL_END if the sink has nothing more to write; otherwise FL_OK. */
FL_NODISCARD fl_status fl_sink_status(const fl_sink *sink, fl_error *err);
