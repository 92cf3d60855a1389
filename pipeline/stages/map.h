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

/* Sets the one value of an added column. */
typedef void fl_column_filler(const fl_source *inner, const fl_request *request, void *value);

/* Wrap `*top` in a source that adds a last column of scalars. */
FL_NODISCARD fl_status fl_add_column(fl_source **top, const char *name, fl_dtype dtype,
                                     fl_column_filler *fill, fl_arena *arena, fl_error *err);
