/* Sources that change each row of another. */
#pragma once

#include "model/source.h"
#include "ops/chain.h"

typedef struct fl_map {
    fl_source source;
    fl_chain chain;
    const fl_timed_stage *rendering; /* In a profile. */
} fl_map;

FL_NODISCARD fl_status fl_map_open(fl_nodes ops, fl_source *inner, fl_environment *environment, fl_map **out,
                                   fl_error *err);

/* Adds each row's number as the column `index`. */
FL_NODISCARD fl_status fl_with_index_open(fl_source *inner, fl_arena *arena, fl_source **out, fl_error *err);

/* The get() of a source that adds one last column to its inner source's rows. */
FL_NODISCARD fl_status fl_get_with_column(fl_source *source, const fl_request *request, fl_context *context,
                                          const fl_type *type, const void *value, fl_row *row);
