/* A row's items at each step are runs of consecutive ones, so the usual row is a single run all the way down.
 */
#include "readers/arrow/cells.h"

#include "base/numbers.h"

#define NULLS (-1) /* As a run's start. */

enum {
    RUNS_AT_HAND = 4,
    INLINE_BYTES = 12
};

typedef struct run {
    int64_t start, count;
} run;

typedef struct runs {
    run *items;
    int64_t count, capacity, total;
    bool has_nulls;
    run at_hand[RUNS_AT_HAND];
} runs;

typedef struct reading {
    fl_arena *scratch;
    fl_cell *cell;
    int depth;
    runs *now, *next;
    bool is_unsound, is_too_large;
} reading;

/* As `each`. */
#define EACH_RUN(list) for (const run *each = (list)->items; each < (list)->items + (list)->count; each++)

static bool has_failed(const reading *self)
{
    return self->is_unsound || self->is_too_large || self->scratch->failed;
}

static void begin_runs(runs *list)
{
    list->items = list->at_hand;
    list->capacity = RUNS_AT_HAND;
    list->count = list->total = 0;
    list->has_nulls = false;
}

static void add_run(reading *self, run added)
{
    runs *list = self->next;
    run *last = list->count > 0 ? &list->items[list->count - 1] : NULL;
    self->is_too_large |= added.count > FL_LARGEST_CELL - list->total;
    if (added.count == 0 || has_failed(self))
        return;
    list->total += added.count;
    list->has_nulls |= added.start == NULLS;
    if (last && added.start == (last->start == NULLS ? NULLS : last->start + last->count)) {
        last->count += added.count;
        return;
    }
    if (list->count == list->capacity) {
        run *more = fl_arena_new(self->scratch, 2 * (size_t)list->capacity, sizeof *more);
        if (!more)
            return;
        list->items = memcpy(more, list->items, (size_t)list->count * sizeof *more);
        list->capacity *= 2;
    }
    list->items[list->count++] = added;
}

/* A run of an array that has `length` items. */
static void add_within(reading *self, int64_t start, int64_t count, int64_t length)
{
    self->is_unsound |= start < 0 || count < 0 || start > length || count > length - start;
    add_run(self, (run){ start, count });
}

static void go_on(reading *self)
{
    runs *done = self->now;
    self->now = self->next;
    begin_runs(self->next = done);
}

static bool bit_at(const void *bits, int64_t number)
{
    return ((const uint8_t *)bits)[number / 8] >> number % 8 & 1;
}

static void find_nulls(reading *self, const struct ArrowArray *array)
{
    EACH_RUN (self->now) {
        if (each->start == NULLS)
            add_run(self, *each);
        for (int64_t i = each->start; each->start != NULLS && i < each->start + each->count; i++)
            add_run(self, (run){ bit_at(array->buffers[0], array->offset + i) ? i : NULLS, 1 });
    }
    go_on(self);
}

/* A struct or a dictionary adds no depth, and its nulls are those of what lies in it. */
static void pass_through(reading *self, const fl_arrow_step *step, const struct ArrowArray *array)
{
    int64_t length = fl_arrow_descend(step, array)->length;
    EACH_RUN (self->now) {
        if (each->start == NULLS)
            add_run(self, *each);
        else if (step->layout == FL_ARROW_STRUCT)
            add_within(self, array->offset + each->start, each->count, length);
        else
            for (int64_t i = each->start; i < each->start + each->count; i++)
                add_within(self, fl_arrow_index(step, array, 1, i), 1, length);
    }
    go_on(self);
}

static void note_items(reading *self)
{
    self->cell->counts[self->depth] = self->now->total;
    bool *present = self->now->has_nulls ? fl_arena_alloc(self->scratch, (size_t)self->now->total) : NULL;
    self->cell->present[self->depth] = present;
    EACH_RUN (self->now)
        if (present)
            present = (bool *)memset(present, each->start != NULLS, (size_t)each->count) + each->count;
}

/* A string's elements are its bytes. A view's are given as lying at 0, and are found again to be copied. */
static void add_elements(reading *self, const fl_arrow_step *step, const struct ArrowArray *array,
                         int64_t item)
{
    if (step->layout == FL_ARROW_STRING_VIEWS) {
        fl_arrow_view view;
        memcpy(&view, (const char *)array->buffers[1] + (size_t)(array->offset + item) * sizeof view,
               sizeof view);
        add_within(self, self->next->total, view.length, FL_ENDLESS);
        return;
    }
    int64_t length = step->layout != FL_ARROW_STRINGS ? array->children[0]->length
                     : array->buffers[2]              ? fl_arrow_index(step, array, 1, array->length)
                                                      : 0;
    if (step->layout == FL_ARROW_FIXED_LIST) {
        add_within(self, fl_count_multiply(array->offset + item, step->number), step->number, length);
        return;
    }
    int64_t start = fl_arrow_index(step, array, 1, item);
    int64_t end = step->layout == FL_ARROW_LIST_VIEW ? 0 : fl_arrow_index(step, array, 1, item + 1);
    add_within(self, start,
               step->layout == FL_ARROW_LIST_VIEW ? fl_arrow_index(step, array, 2, item)
               : start >= 0 && end >= start       ? end - start
                                                  : -1,
               length);
}

static void open_lists(reading *self, const fl_arrow_step *step, const struct ArrowArray *array)
{
    int64_t *offsets =
        self->depth > 0 ? fl_arena_new(self->scratch, (size_t)self->now->total + 1, sizeof *offsets) : NULL;
    self->cell->offsets[self->depth] = offsets;
    EACH_RUN (self->now) {
        for (int64_t i = 0; i < each->count && !has_failed(self); i++) {
            if (each->start != NULLS)
                add_elements(self, step, array, each->start + i);
            if (offsets)
                *++offsets = self->next->total;
        }
    }
    self->cell->counts[++self->depth] = self->next->total;
}

static void gather(reading *self, const runs *list, const char *values, size_t width, size_t alignment)
{
    const char *first =
        list->count == 1 && !list->has_nulls ? values + (size_t)list->items->start * width : NULL;
    self->is_too_large |= (size_t)list->total * width > FL_LARGEST_CELL;
    self->cell->values = first;
    if ((first && (uintptr_t)first % alignment == 0) || has_failed(self))
        return;
    char *to = fl_arena_alloc(self->scratch, (size_t)list->total * width);
    self->cell->values = to;
    EACH_RUN (list) {
        size_t size = (size_t)each->count * width;
        if (to && each->start == NULLS)
            to = (char *)memset(to, 0, size) + size;
        else if (to)
            to = mempcpy(to, values + (size_t)each->start * width, size);
    }
}

static void gather_bits(reading *self, const struct ArrowArray *array)
{
    bool *to = fl_arena_alloc(self->scratch, (size_t)self->now->total);
    self->cell->values = to;
    EACH_RUN (self->now)
        for (int64_t i = 0; to && i < each->count; i++)
            *to++ = each->start != NULLS && bit_at(array->buffers[1], array->offset + each->start + i);
}

/* NULL if it points outside its buffers. */
static const char *viewed(const struct ArrowArray *array, int64_t item, size_t *size)
{
    fl_arrow_view view;
    const char *stored = (const char *)array->buffers[1] + (size_t)(array->offset + item) * sizeof view;
    memcpy(&view, stored, sizeof view);
    *size = (size_t)view.length;
    if (view.length <= INLINE_BYTES)
        return stored + offsetof(fl_arrow_view, prefix);
    if (view.buffer < 0 || view.buffer >= array->n_buffers - FL_ARROW_VIEW_BUFFERS || view.offset < 0 ||
        (int64_t)view.offset + view.length > fl_arrow_data_size(array, view.buffer))
        return NULL;
    return (const char *)array->buffers[2 + view.buffer] + view.offset;
}

static void gather_views(reading *self, const struct ArrowArray *array)
{
    bool is_one = self->now->total == 1;
    char *to = is_one ? NULL : fl_arena_alloc(self->scratch, (size_t)self->next->total);
    self->cell->values = to;
    EACH_RUN (self->now) {
        for (int64_t i = 0; each->start != NULLS && i < each->count && !has_failed(self); i++) {
            size_t size;
            const char *bytes = viewed(array, each->start + i, &size);
            self->is_unsound |= !bytes;
            if (is_one)
                self->cell->values = bytes;
            else if (bytes && to)
                to = mempcpy(to, bytes, size);
        }
    }
}

static void take_values(reading *self, const fl_arrow_step *step, const struct ArrowArray *array)
{
    size_t width = (size_t)step->number;
    if (step->layout >= FL_ARROW_STRINGS)
        open_lists(self, step, array);
    if (has_failed(self))
        return;
    if (step->layout == FL_ARROW_STRING_VIEWS)
        gather_views(self, array);
    else if (step->layout == FL_ARROW_STRINGS)
        gather(self, self->next, array->buffers[2] ? array->buffers[2] : "", 1, 1);
    else if (step->layout == FL_ARROW_BITS)
        gather_bits(self, array);
    else
        gather(self, self->now,
               array->buffers[1] ? (const char *)array->buffers[1] + (size_t)array->offset * width : "",
               width, FL_MIN(width & -width, sizeof(int64_t)));
}

fl_status fl_arrow_read_cell(fl_arrow_route route, const struct ArrowArray *array, int64_t row,
                             bool wants_values, fl_arena *scratch, fl_cell *cell, fl_error *err)
{
    runs lists[2];
    begin_runs(&lists[0]);
    begin_runs(&lists[1]);
    *cell = (fl_cell){ .lasts = true };
    reading self = { scratch, cell, 0, &lists[0], &lists[1] };
    add_within(&self, row, 1, array->length);
    go_on(&self);
    for (const fl_arrow_step *step = route.steps; !has_failed(&self);
         array = fl_arrow_descend(step++, array)) {
        if (fl_arrow_may_have_nulls(array))
            find_nulls(&self, array);
        if (step->layout <= FL_ARROW_DICTIONARY) {
            pass_through(&self, step, array);
            continue;
        }
        note_items(&self);
        if (step->layout >= FL_ARROW_FIXED) {
            if (wants_values)
                take_values(&self, step, array);
            break;
        }
        open_lists(&self, step, array);
        go_on(&self);
    }
    if (scratch->failed)
        return fl_fail_memory(err);
    if (self.is_unsound)
        return fl_fail(err, FL_ERR_DATA, "an offset points outside its array, so the table is damaged");
    return self.is_too_large ? fl_fail(err, FL_ERR_DATA, "a value is larger than the limit of 1 GiB") : FL_OK;
}
