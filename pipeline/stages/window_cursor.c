/*
 * Its state is the input's at the start of the window, and the number of items given in this epoch, plus
 * FL_HAD_BAD_ROWS if one of this window's was a bad row.
 */
#include "pipeline/stages/window_cursor.h"

typedef struct window_cursor {
    fl_cursor cursor;
    int64_t size;
    uint64_t key;
    int64_t epoch, given;
    int64_t replayed; /* Up to here, the items that a restore has read again have been looked at. */
    bool had_bad_rows;
    fl_queue window;
    fl_progress before, after; /* Of the input, around the window. */
    fl_item ending;
} window_cursor;

static void save(const window_cursor *self, fl_item *item)
{
    item->after = self->before;
    item->after.counts[self->cursor.depth] = self->given + (self->had_bad_rows ? FL_HAD_BAD_ROWS : 0);
}

static void take(window_cursor *self, int64_t position, int64_t start, fl_item *item)
{
    uint64_t key = fl_key(self->key, (uint64_t)self->epoch);
    int64_t chosen = fl_permute_in_windows(key, self->size, start + self->window.count, position) - start;
    *item = self->window.items[chosen];
    self->window.items[chosen] = (fl_item){ 0 };
}

static bool window_next(fl_cursor *cursor, fl_item *item)
{
    window_cursor *self = (window_cursor *)cursor;
    while (self->window.count < self->size && self->ending.status != FL_END) {
        if (!cursor->inner->next(cursor->inner, item))
            return false;
        self->after = item->after;
        if (item->status == FL_END)
            self->ending = *item;
        else if (!fl_queue_push(&self->window, item)) {
            save(self, item);
            return true;
        }
    }
    int64_t start = self->given - self->given % self->size, end = start + self->window.count;
    while (self->replayed < FL_MIN(self->given, end)) {
        take(self, self->replayed++, start, item);
        if (fl_is_new_failure(item, self->had_bad_rows)) {
            save(self, item);
            return true;
        }
        fl_item_release(item);
    }
    if (self->given >= end) {
        *item = self->ending;
        fl_queue_free(&self->window);
        *self = (window_cursor){ *cursor, self->size, self->key, self->epoch + 1 };
        return true;
    }
    take(self, self->given++, start, item);
    self->replayed = self->given;
    self->had_bad_rows |= item->status == FL_ERR_DATA;
    if (self->given % self->size == 0) {
        fl_queue_free(&self->window);
        self->before = self->after;
        self->had_bad_rows = false;
    }
    save(self, item);
    return true;
}

static void empty(void *object)
{
    window_cursor *self = object;
    fl_queue_free(&self->window);
    fl_item_release(&self->ending);
}

static void window_restore(fl_cursor *cursor, const fl_resume *resume)
{
    window_cursor *self = (window_cursor *)cursor;
    empty(self);
    self->epoch = resume->epoch;
    self->given = resume->progress.counts[cursor->depth] % FL_HAD_BAD_ROWS;
    self->had_bad_rows = resume->progress.counts[cursor->depth] >= FL_HAD_BAD_ROWS;
    self->replayed = self->given - self->given % self->size;
    self->before = resume->progress;
    cursor->inner->restore(cursor->inner, resume);
}

fl_status fl_window_cursor_create(fl_cursor *inner, int64_t window, uint64_t key, fl_arena *arena,
                                  fl_cursor **out, fl_error *err)
{
    window_cursor *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (window_cursor){ { window_next, window_restore, inner, inner->depth + 1 }, window, key };
    *out = &self->cursor;
    return fl_arena_on_free(arena, empty, self, err);
}
