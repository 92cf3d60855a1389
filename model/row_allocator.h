/* Moves rows out of a worker's scratch memory into blocks, where they can outlive it. */
#pragma once

#include <string.h>

#include "model/cursor.h"

/* Small rows share a block. Used by one thread at a time; start with { .pool = POOL }. */
typedef struct fl_row_allocator {
    fl_pool *pool;
    fl_block *shared;
    size_t used;
} fl_row_allocator;

/* The type of a column that is kept elsewhere. */
static const fl_type fl_no_room = { FL_U8, 1 };

/* Give an item with no block a row of `count` tensors, typed as `like`, with room for their data. */
FL_NODISCARD fl_status fl_row_allocator_reserve(fl_row_allocator *allocator, const fl_tensor *like, int count,
                                                fl_item *item, fl_error *err);

/* Make `row` the item's. What already lies in the item's own tensors is not copied. */
FL_NODISCARD fl_status fl_row_allocator_copy(fl_row_allocator *allocator, const fl_row *row, fl_item *item,
                                             fl_error *err);

void fl_row_allocator_free(fl_row_allocator *allocator);

/* Whether the two lists of `count` tensors have the same types. */
static inline bool fl_types_match(const fl_tensor *a, const fl_tensor *b, int count)
{
    for (int i = 0; i < count; i++)
        if (!fl_type_equal(&a[i].type, &b[i].type))
            return false;
    return true;
}

/* Copy each tensor's data to its slot, unless it is there already. */
static inline void fl_fill_slots(const fl_tensor *slots, const fl_tensor *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (tensors[i].data != slots[i].data && tensors[i].size > 0)
            memcpy(slots[i].data, tensors[i].data, tensors[i].size);
}

/* What these tensors take up in a block. */
size_t fl_kept_bytes(const fl_tensor *like, int count);

/* Give `copy` a row of its own that equals the item's. */
FL_NODISCARD fl_status fl_item_copy_row(const fl_item *item, fl_item *copy, fl_error *err);
