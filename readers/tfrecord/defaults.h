/* What a column holds when a record lacks its feature. */
#pragma once

#include "formats/example.h"
#include "model/row.h"
#include "readers/defaults.h"

typedef struct fl_default {
    bool is_given;
    fl_list list; /* As a record would hold it. One value is repeated to fill a known shape. */
    /* Pads a feature list's steps: the first value, as each kind of list that can hold it. */
    fl_span first[FL_LIST_INT64 + 1];
} fl_default;

/* A column whose type is unknown gets that of its default. */
FL_NODISCARD fl_status fl_default_read(const fl_node *entry, fl_column *column, fl_arena *arena,
                                       fl_default *out, fl_error *err);
