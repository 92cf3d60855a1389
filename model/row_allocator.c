#include "model/row_allocator.h"

enum {
    SHARED_BLOCK = (64 << 10) - FL_ALIGNMENT,
    LARGEST_SHARED = 16 << 10
};

/* Stays far from overflow, so that an absurd size is merely refused. */
static size_t padded(size_t size)
{
    return fl_round_up(FL_MIN(size, SIZE_MAX / (4 * (size_t)FL_MAX_COLUMNS)), FL_ALIGNMENT);
}

size_t fl_kept_bytes(const fl_tensor *like, int count)
{
    size_t total = padded((size_t)count * sizeof *like);
    for (int i = 0; i < count; i++)
        total += padded(fl_type_bytes(&like[i].type));
    return total;
}

static char *take_room(fl_row_allocator *allocator, size_t size, fl_block **block)
{
    if (size > LARGEST_SHARED) {
        *block = fl_pool_take(allocator->pool, size);
        return *block ? (*block)->bytes : NULL;
    }
    if (!allocator->shared || allocator->used + size > SHARED_BLOCK) {
        fl_block_release(allocator->shared);
        allocator->shared = fl_pool_take(allocator->pool, SHARED_BLOCK);
        allocator->used = 0;
        if (!allocator->shared)
            return NULL;
    }
    *block = fl_block_retain(allocator->shared);
    allocator->used += size;
    return allocator->shared->bytes + allocator->used - size;
}

fl_status fl_row_allocator_reserve(fl_row_allocator *allocator, const fl_tensor *like, int count,
                                   fl_item *item, fl_error *err)
{
    size_t total = fl_kept_bytes(like, count);
    char *next = take_room(allocator, total, &item->block);
    if (!next)
        return fl_fail(err, FL_ERR_NO_MEMORY, "out of memory for a batch or row of %s",
                       fl_size_text(total).text);
    item->row = (fl_row){ .count = count, .columns = (fl_tensor *)next };
    next += padded((size_t)count * sizeof *like);
    for (int i = 0; i < count; i++) {
        item->row.columns[i] =
            (fl_tensor){ .type = like[i].type, .data = next, .size = fl_type_bytes(&like[i].type) };
        next += padded(item->row.columns[i].size);
    }
    return FL_OK;
}

fl_status fl_row_allocator_copy(fl_row_allocator *allocator, const fl_row *row, fl_item *item, fl_error *err)
{
    /* A wrong reservation is released only after the copy, since part of the row may lie in it. */
    fl_block *outgrown = NULL;
    fl_status status = FL_OK;
    if (!item->block || item->row.count != row->count ||
        !fl_types_match(item->row.columns, row->columns, row->count)) {
        outgrown = item->block;
        item->block = NULL;
        status = fl_row_allocator_reserve(allocator, row->columns, row->count, item, err);
    }
    if (status == FL_OK) {
        fl_tensor *columns = item->row.columns;
        fl_fill_slots(columns, row->columns, row->count);
        item->row = *row;
        item->row.columns = columns;
    }
    fl_block_release(outgrown);
    return status;
}

void fl_row_allocator_free(fl_row_allocator *allocator)
{
    fl_block_release(allocator->shared);
    allocator->shared = NULL;
}

fl_status fl_item_copy_row(const fl_item *item, fl_item *copy, fl_error *err)
{
    fl_row_allocator allocator = { .pool = item->block->pool };
    fl_status status = fl_row_allocator_copy(&allocator, &item->row, copy, err);
    fl_row_allocator_free(&allocator);
    return status;
}
