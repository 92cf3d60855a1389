/* A source seen through an order. */
#pragma once

#include "model/order.h"

typedef struct fl_ordered {
    fl_source source;
    const fl_order *order;
    const void *state;
    _Atomic int64_t inner_rows; /* FL_ENDLESS until counting has run into the end. */
    const fl_resume_offset *_Atomic offset;
    fl_picking picking;
} fl_ordered;

/* Its offset, if it has one that covers the place. */
static inline const fl_resume_offset *fl_ordered_offset(const fl_ordered *ordered, fl_place place)
{
    const fl_resume_offset *offset = ordered->offset;
    return offset && offset->epoch == place.epoch && offset->first <= place.index ? offset : NULL;
}

FL_NODISCARD fl_status fl_ordered_open(const fl_order *order, const void *state, fl_source *inner,
                                       fl_arena *arena, fl_source **out, fl_error *err);

/* The method, for a source that starts with an fl_ordered. */
FL_NODISCARD fl_status fl_ordered_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err);

/* The needs(), length() and locate() that change nothing. */
int64_t fl_same_count(const void *state, int64_t count);
fl_place fl_same_place(const void *state, int64_t rows, fl_place position);
extern const fl_order fl_unchanged_order;

/* Which place of `bottom` a place of `top` stands for, through all the orders between them. */
fl_place fl_ordered_descend(const fl_source *top, const fl_source *bottom, fl_place place);
