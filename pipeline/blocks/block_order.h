/*
 * The shuffle by blocks. It is laid out for some lanes, each a run of the order that one rank will read. A
 * lane is a series of windows, and each window has blocks from all over the source.
 */
#pragma once

#include "model/order.h"

typedef struct fl_block_request {
    uint64_t key;
    fl_lanes lanes;
    int64_t window_rows; /* With 0, a window is sized in bytes. */
} fl_block_request;

/*
 * `inner` has been counted, and has so many rows. Gives a state for the orders below, or NULL if it has no
 * blocks, and the bytes of those that the order reads from at once.
 */
FL_NODISCARD fl_status fl_block_order_create(fl_source *inner, int64_t rows, fl_block_request request,
                                             fl_arena *arena, const void **state, int64_t *room,
                                             fl_error *err);

extern const fl_order fl_block_order;
extern const fl_order fl_fixed_block_order; /* The same in every epoch. */
