#include "model/cursor.h"

#include <stdlib.h>

void fl_item_release(fl_item *item)
{
    fl_block_release(item->block);
    if (item->bundle)
        item->bundle->release(item->bundle);
    free(item->error);
    fl_effects_discard(&item->effects);
    *item = (fl_item){ 0 };
}

void fl_items_free(fl_item *items, int64_t count)
{
    for (int64_t i = 0; items && i < count; i++)
        fl_item_release(&items[i]);
    free(items);
}

static void release(void *item)
{
    fl_item_release(item);
}

fl_status fl_item_release_with(fl_arena *arena, fl_item *item, fl_error *err)
{
    return fl_arena_on_free(arena, release, item, err);
}

void fl_item_take_effects(fl_item *item, fl_item *from)
{
    for (int i = 0; i < FL_COUNTERS; i++) {
        item->counters[i] += from->counters[i];
        from->counters[i] = 0;
    }
    fl_effects_move(&item->effects, &from->effects);
}

bool fl_item_has_effects(const fl_item *item)
{
    int64_t counted = 0;
    for (int i = 0; i < FL_COUNTERS; i++)
        counted |= item->counters[i];
    return counted != 0 || item->effects.first;
}

void fl_item_absorb(fl_item *item, fl_item *earlier)
{
    for (int i = 0; i < FL_COUNTERS; i++)
        item->counters[i] += earlier->counters[i];
    fl_effects_move(&earlier->effects, &item->effects);
    fl_effects_move(&item->effects, &earlier->effects);
    fl_item_release(earlier);
}

void fl_item_collect(fl_item *item, fl_context *context)
{
    for (int i = 0; i < FL_COUNTERS; i++) {
        item->counters[i] += context->counters[i];
        context->counters[i] = 0;
    }
    fl_effects_move(&item->effects, &context->effects);
}

void fl_item_fail(fl_item *item, fl_status status, const fl_error *error)
{
    fl_block_release(item->block);
    item->block = NULL;
    item->row = (fl_row){ 0 };
    item->status = status;
    if (!item->error)
        item->error = malloc(sizeof *item->error);
    if (item->error)
        *item->error = *error;
}

void fl_item_fail_barren(fl_item *item)
{
    static const fl_error barren = { "an endless repeat yields nothing, since every row is bad or filtered "
                                     "out; check the filter and the data" };
    fl_item_fail(item, FL_ERR_DATA, &barren);
    item->closes_batch = true;
}

fl_status fl_item_status(const fl_item *item, fl_error *err)
{
    if (item->status < 0 && !item->error)
        return fl_fail_memory(err);
    if (item->status < 0 && err)
        *err = *item->error;
    return item->status;
}

bool fl_queue_push(fl_queue *queue, fl_item *item)
{
    if (queue->count == queue->capacity) {
        int64_t capacity = FL_MAX(2 * queue->capacity, 64);
        fl_item *grown = reallocarray(queue->items, (size_t)capacity, sizeof *grown);
        if (!grown) {
            fl_item_fail(item, FL_ERR_NO_MEMORY, &(fl_error){ "out of memory" });
            return false;
        }
        queue->items = grown;
        queue->capacity = capacity;
    }
    queue->items[queue->count++] = *item;
    return true;
}

bool fl_queue_pop(fl_queue *queue, fl_item *item)
{
    if (queue->taken == queue->count)
        return false;
    *item = queue->items[queue->taken];
    queue->items[queue->taken++] = (fl_item){ 0 };
    if (queue->taken == queue->count)
        queue->taken = queue->count = 0;
    return true;
}

void fl_queue_free(fl_queue *queue)
{
    fl_items_free(queue->items, queue->count);
    *queue = (fl_queue){ 0 };
}
