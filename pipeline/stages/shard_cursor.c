#include "pipeline/stages/shard_cursor.h"

typedef struct shard_cursor {
    fl_cursor cursor;
    fl_share share;
    fl_queue round; /* An item for each rank. */
    fl_item ending;
} shard_cursor;

static void empty(void *object)
{
    shard_cursor *self = object;
    fl_queue_free(&self->round);
    fl_item_release(&self->ending);
}

static bool shard_next(fl_cursor *cursor, fl_item *item)
{
    shard_cursor *self = (shard_cursor *)cursor;
    fl_queue *round = &self->round;
    while (round->count < self->share.count && self->ending.status != FL_END) {
        if (!cursor->inner->next(cursor->inner, item))
            return false;
        /* A failure that is no bad row, such as a generator's, concerns every rank. */
        if (item->status == FL_END)
            self->ending = *item;
        else if ((item->status < 0 && item->status != FL_ERR_DATA) || !fl_queue_push(round, item))
            return true;
    }
    bool has_turn = round->count == self->share.count || (self->share.pads && round->count > 0) ||
                    (self->share.uneven && self->share.id < round->count);
    /* The epoch's first items are long gone, so padding repeats those of the last round. */
    fl_item *own = has_turn ? &round->items[self->share.id % round->count] : &self->ending;
    fl_progress after = has_turn ? round->items[round->count - 1].after : own->after;
    *item = *own;
    item->after = after;
    *own = (fl_item){ 0 };
    while (round->count > 0)
        fl_item_release(&round->items[--round->count]);
    return true;
}

static void shard_restore(fl_cursor *cursor, const fl_resume *resume)
{
    empty(cursor);
    cursor->inner->restore(cursor->inner, resume);
}

fl_status fl_shard_cursor_create(fl_cursor *inner, fl_share share, fl_arena *arena, fl_cursor **out,
                                 fl_error *err)
{
    shard_cursor *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (shard_cursor){ { shard_next, shard_restore, inner, inner->depth }, share };
    *out = &self->cursor;
    return fl_arena_on_free(arena, empty, self, err);
}
