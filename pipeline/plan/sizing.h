/* How large a source's rows are, as read and after each of some ops, from a sample that is always the same.
 */
#pragma once

#include "model/source.h"
#include "ops/chain.h"

typedef struct fl_sized {
    int64_t rows, bytes;
} fl_sized;

typedef struct fl_sizing {
    fl_source *source;
    int64_t rows; /* The source's. */
    int step_count;
    const fl_chain *steps;      /* Each is bound to the output of the one before. */
    fl_sized *totals;           /* Zeroed at first: one for the source, and then one for each step. */
    struct fl_fetcher *fetcher; /* Only if the plan reads remote objects. */
    int64_t tried;
    int64_t unkept; /* Of the source's rows: those that no cache may store. */
} fl_sizing;

/* Go on until this many rows have been tried, or all. A bad row counts only as far as it gets. */
FL_NODISCARD fl_status fl_sizing_sample(fl_sizing *self, int64_t rows, fl_error *err);

/* The mean after that many steps; 0 if no row has come so far. */
int64_t fl_sizing_row_bytes(const fl_sizing *self, int steps);
