#include "pipeline/stages/range_cursor.h"

typedef struct range_cursor {
    fl_cursor cursor;
    int64_t first, end;
    int64_t seen, epoch, end_epoch;
    fl_item skipped;
    bool is_draining; /* The rest of the inner epoch has to be read, and thrown away. */
} range_cursor;

static void range_restore(fl_cursor *cursor, const fl_resume *resume)
{
    range_cursor *self = (range_cursor *)cursor;
    fl_item_release(&self->skipped);
    self->seen = resume->progress.counts[cursor->depth];
    self->epoch = resume->epoch;
    self->end_epoch = resume->end_epoch;
    cursor->inner->restore(cursor->inner, resume);
}

static bool is_read_once(const fl_cursor *cursor)
{
    return cursor->inner ? is_read_once(cursor->inner) : cursor->read_once;
}

static void end_early(range_cursor *self)
{
    self->is_draining = is_read_once(&self->cursor);
    if (self->is_draining)
        self->seen = 0;
    else /* The rest of the inner epoch is never computed. */
        range_restore(&self->cursor, &(fl_resume){ self->epoch + 1, self->end_epoch });
}

static bool range_next(fl_cursor *cursor, fl_item *item)
{
    range_cursor *self = (range_cursor *)cursor;
    if (self->seen >= self->end) {
        end_early(self);
        *item = (fl_item){ .status = FL_END };
        return true;
    }
    while (cursor->inner->next(cursor->inner, item)) {
        if (self->is_draining && (item->status >= 0 || item->status == FL_ERR_DATA)) {
            self->is_draining = item->status != FL_END;
            fl_item_release(item);
            continue;
        }
        fl_item_absorb(item, &self->skipped);
        if (item->status == FL_END) {
            self->seen = 0;
            self->epoch++;
            return true;
        }
        item->after.counts[cursor->depth] = ++self->seen;
        if (self->seen > self->first || item->status < 0)
            return true;
        self->skipped = *item;
    }
    return false;
}

fl_status fl_range_cursor_create(fl_cursor *inner, int64_t first, int64_t end, fl_arena *arena,
                                 fl_cursor **out, fl_error *err)
{
    range_cursor *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self =
        (range_cursor){ { range_next, range_restore, inner, inner->depth + 1 }, .first = first, .end = end };
    *out = &self->cursor;
    return fl_item_release_with(arena, &self->skipped, err);
}
