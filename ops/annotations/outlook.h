/*
 * What the rest of the job will say of an op's image. A job often names its annotations only at a later op,
 * and neither `decode` nor a random op could be made up for by then.
 */
#pragma once

#include "model/op.h"

typedef struct fl_outlook {
    bool is_by_chance;    /* The op is random, or inside one that is. */
    bool is_mask;         /* A later op takes the column for another's mask. */
    bool is_annotated;    /* A later op names annotations of it, or makes its boxes. */
    bool is_out_of_reach; /* Some of those, in pixels, are not in the row yet, or will have been changed. */
    fl_annotation *named; /* For each column of the row: what a later op takes it for, just as it is now. */
} fl_outlook;

/* From bind(), for the op's first input. */
FL_NODISCARD fl_status fl_look_ahead(const fl_binding *binding, fl_outlook *out, fl_error *err);
