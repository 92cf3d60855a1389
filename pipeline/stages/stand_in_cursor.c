/* Its state is the input's just before the last good row, and the number of items given from there on. */
#include "pipeline/stages/stand_in_cursor.h"

#include "model/row_allocator.h"

enum {
    MOST_WAITING = 10000 /* Endless rows that are all bad must not be read for ever. */
};

typedef struct stand_in_cursor {
    fl_cursor cursor;
    bool shares_rows;
    fl_item model;    /* The last good row, without its effects. */
    fl_queue waiting; /* Read, and not yet given. It holds more than one only before the first good row. */
    fl_progress before_model, after_last;
    int64_t given;
    int64_t replayed; /* How many of them were delivered before a restore. */
} stand_in_cursor;

static void fill(stand_in_cursor *self, fl_item *item)
{
    item->status = FL_OK;
    if (self->shares_rows) {
        item->row = self->model.row;
        item->block = fl_block_retain(self->model.block);
        return;
    }
    fl_error error;
    fl_status status = fl_item_copy_row(&self->model, item, &error);
    if (status != FL_OK)
        fl_item_fail(item, status, &error);
}

static void note_good_row(stand_in_cursor *self, fl_item *item)
{
    if (self->model.block) {
        self->before_model = self->after_last;
        self->replayed = FL_MAX(self->replayed - self->given, 0);
        self->given = 0;
    }
    fl_item_release(&self->model);
    self->model = (fl_item){ .row = item->row, .block = item->block };
    item->block = NULL;
    item->row = (fl_row){ 0 };
    item->status = FL_VACANT;
}

static void start_epoch(void *object)
{
    stand_in_cursor *self = object;
    fl_item_release(&self->model);
    fl_queue_free(&self->waiting);
    *self = (stand_in_cursor){ self->cursor, self->shares_rows };
}

/* True once the first waiting item can be given. */
static bool is_ready(const stand_in_cursor *self)
{
    const fl_queue *waiting = &self->waiting;
    if (fl_queue_length(waiting) == 0)
        return false;
    fl_status last = waiting->items[waiting->count - 1].status;
    return self->model.block || last != FL_VACANT || fl_queue_length(waiting) > MOST_WAITING;
}

static bool take(stand_in_cursor *self, fl_item *item)
{
    while (!is_ready(self)) {
        if (!self->cursor.inner->next(self->cursor.inner, item))
            return false;
        if (item->status == FL_OK)
            note_good_row(self, item);
        self->after_last = item->after;
        if (!fl_queue_push(&self->waiting, item))
            return true;
    }
    return fl_queue_pop(&self->waiting, item);
}

static bool stand_in_next(fl_cursor *cursor, fl_item *item)
{
    static const fl_error all_bad = {
        "this row and all before it are bad, so none can stand in for it; check the job and the data"
    };
    stand_in_cursor *self = (stand_in_cursor *)cursor;
    while (take(self, item)) {
        if (item->status == FL_END) {
            start_epoch(self);
            return true;
        }
        if (++self->given <= self->replayed && item->status == FL_VACANT) {
            fl_item_release(item);
            continue;
        }
        if (item->status == FL_VACANT && self->model.block)
            fill(self, item);
        else if (item->status == FL_VACANT)
            fl_item_fail(item, FL_ERR_DATA, &all_bad);
        item->after = self->before_model;
        item->after.counts[cursor->depth] = self->given;
        return true;
    }
    return false;
}

static void stand_in_restore(fl_cursor *cursor, const fl_resume *resume)
{
    stand_in_cursor *self = (stand_in_cursor *)cursor;
    start_epoch(self);
    self->before_model = self->after_last = resume->progress;
    self->replayed = resume->progress.counts[cursor->depth];
    cursor->inner->restore(cursor->inner, resume);
}

fl_status fl_stand_in_cursor_create(fl_cursor *inner, fl_arena *arena, fl_cursor **out, fl_error *err)
{
    stand_in_cursor *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->cursor = (fl_cursor){ stand_in_next, stand_in_restore, inner, inner->depth + 1 };
    *out = &self->cursor;
    return fl_arena_on_free(arena, start_epoch, self, err);
}

void fl_stand_in_cursor_share_rows(fl_cursor *cursor)
{
    ((stand_in_cursor *)cursor)->shares_rows = true;
}
