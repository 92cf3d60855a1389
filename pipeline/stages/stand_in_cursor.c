/* Its state is the input's just before the last good row, and the number of items given from there on. */
#include "pipeline/stages/stand_in_cursor.h"

#include "model/row_allocator.h"

enum {
    MOST_WAITING = 10000 /* Endless rows that are all bad must not be read for ever. */
};

/*
 * It holds the last good row, without its effects. Its queue has what is read and not yet given, which is
 * more than one item only before the first good row.
 */
typedef struct stand_in_cursor {
    fl_cursor cursor;
    bool shares_rows;
    fl_progress before_held, after_last;
    int64_t given;
    int64_t replayed; /* How many of them were delivered before a restore. */
} stand_in_cursor;

static void fill(stand_in_cursor *self, fl_item *item)
{
    item->status = FL_OK;
    if (self->shares_rows) {
        item->row = self->cursor.held.row;
        item->block = fl_block_retain(self->cursor.held.block);
        return;
    }
    fl_error error;
    fl_status status = fl_item_copy_row(&self->cursor.held, item, &error);
    if (status != FL_OK)
        fl_item_fail(item, status, &error);
}

static void note_good_row(stand_in_cursor *self, fl_item *item)
{
    if (self->cursor.held.block) {
        self->before_held = self->after_last;
        self->replayed = FL_MAX(self->replayed - self->given, 0);
        self->given = 0;
    }
    fl_item_release(&self->cursor.held);
    self->cursor.held = (fl_item){ .row = item->row, .block = item->block };
    item->block = NULL;
    item->row = (fl_row){ 0 };
    item->status = FL_VACANT;
}

/* True once the first waiting item can be given. */
static bool is_ready(const stand_in_cursor *self)
{
    const fl_queue *waiting = &self->cursor.queue;
    if (fl_queue_length(waiting) == 0)
        return false;
    fl_status last = waiting->items[waiting->count - 1].status;
    return self->cursor.held.block || last != FL_VACANT || fl_queue_length(waiting) > MOST_WAITING;
}

static bool take(stand_in_cursor *self, fl_item *item)
{
    while (!is_ready(self)) {
        if (!fl_cursor_next(self->cursor.inner, item))
            return false;
        if (item->status == FL_OK)
            note_good_row(self, item);
        self->after_last = item->after;
        if (!fl_queue_push(&self->cursor.queue, item))
            return true;
    }
    return fl_queue_pop(&self->cursor.queue, item);
}

static void stand_in_restore(fl_cursor *cursor, fl_resume *resume)
{
    stand_in_cursor *self = (stand_in_cursor *)cursor;
    *self = (stand_in_cursor){ *cursor, self->shares_rows, resume->progress, resume->progress,
                               .replayed = resume->progress.counts[cursor->depth] };
}

static bool stand_in_next(fl_cursor *cursor, fl_item *item)
{
    static const fl_error all_bad = {
        "this row and all before it are bad, so none can stand in for it; check the job and the data"
    };
    stand_in_cursor *self = (stand_in_cursor *)cursor;
    while (take(self, item)) {
        if (item->status == FL_END) {
            fl_item_release(&cursor->held);
            stand_in_restore(cursor, &(fl_resume){ 0 });
            return true;
        }
        if (++self->given <= self->replayed && item->status == FL_VACANT) {
            fl_item_release(item);
            continue;
        }
        if (item->status == FL_VACANT && self->cursor.held.block)
            fill(self, item);
        else if (item->status == FL_VACANT)
            fl_item_fail(item, FL_ERR_DATA, &all_bad);
        item->after = self->before_held;
        item->after.counts[cursor->depth] = self->given;
        return true;
    }
    return false;
}

const fl_cursor_kind fl_stand_in_cursor = { sizeof(stand_in_cursor), stand_in_next, stand_in_restore };

void fl_stand_in_cursor_share_rows(fl_cursor *cursor)
{
    ((stand_in_cursor *)cursor)->shares_rows = true;
}
