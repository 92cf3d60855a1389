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

void fl_item_take_effects(fl_item *item, fl_item *from)
{
    fl_counters_move(item->counters, from->counters);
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
    fl_counters_move(item->counters, earlier->counters);
    fl_effects_move(&earlier->effects, &item->effects);
    fl_effects_move(&item->effects, &earlier->effects);
    fl_item_release(earlier);
}

void fl_item_collect(fl_item *item, fl_context *context)
{
    fl_counters_move(item->counters, context->counters);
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
    *item = fl_item_take(&queue->items[queue->taken++]);
    if (queue->taken == queue->count)
        queue->taken = queue->count = 0;
    return true;
}

void fl_queue_free(fl_queue *queue)
{
    fl_items_free(queue->items, queue->count);
    *queue = (fl_queue){ 0 };
}

static void clear(void *object)
{
    fl_cursor *cursor = object;
    fl_queue_free(&cursor->queue);
    fl_item_release(&cursor->held);
    if (cursor->kind->clear)
        cursor->kind->clear(cursor);
}

void *fl_cursor_create(fl_cursor model, fl_arena *arena)
{
    fl_cursor *cursor = fl_arena_new(arena, 1, model.kind->size);
    if (cursor)
        *cursor = model;
    return cursor && fl_arena_on_free(arena, clear, cursor, NULL) == FL_OK ? cursor : NULL;
}

void fl_cursor_restore(fl_cursor *cursor, fl_resume resume)
{
    for (; cursor; cursor = cursor->inner) {
        clear(cursor);
        cursor->epoch = resume.epoch;
        cursor->end_epoch = resume.end_epoch;
        if (cursor->kind->restore)
            cursor->kind->restore(cursor, &resume);
    }
}
