/* Its state is the input's at the start of the window, and the number of items given in this epoch. */
#include "pipeline/stages/window_cursor.h"

typedef struct window_cursor {
    fl_cursor cursor;
    int64_t size;
    uint64_t key;
    int64_t epoch, given;
    fl_queue window;
    fl_progress before, after; /* Of the input, around the window. */
    fl_item ending;
} window_cursor;

static bool window_next(fl_cursor *cursor, fl_item *item)
{
    window_cursor *self = (window_cursor *)cursor;
    while (self->window.count < self->size && self->ending.status != FL_END) {
        if (!cursor->inner->next(cursor->inner, item))
            return false;
        self->after = item->after;
        if (item->status == FL_END)
            self->ending = *item;
        else if (!fl_queue_push(&self->window, item))
            return true;
    }
    int64_t start = self->given - self->given % self->size, end = start + self->window.count;
    if (self->given >= end) {
        *item = self->ending;
        fl_queue_free(&self->window);
        *self = (window_cursor){ *cursor, self->size, self->key, self->epoch + 1 };
        return true;
    }
    uint64_t key = fl_key(self->key, (uint64_t)self->epoch);
    fl_item *chosen = &self->window.items[fl_permute_in_windows(key, self->size, end, self->given++) - start];
    *item = *chosen;
    *chosen = (fl_item){ 0 };
    if (self->given % self->size == 0) {
        fl_queue_free(&self->window);
        self->before = self->after;
    }
    item->after = self->before;
    item->after.counts[cursor->depth] = self->given;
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
    self->given = resume->progress.counts[cursor->depth];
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
