/* The shuffle of rows. Where it is to go by blocks or files, the planner takes an order from
 * pipeline/blocks/. */
#include "pipeline/stages/ordered.h"
#include "pipeline/stages/part.h"

typedef struct shuffle_params {
    int64_t buffer_size;
    int by;
    int64_t machines; /* Set before a machine-local shard. Rows stay within each one's part. */
} shuffle_params;

typedef struct shuffle {
    int64_t buffer_size, machines;
    uint64_t key;
    bool in_runs;
    int64_t released_block_rows; /* 0 unless it goes by blocks as release 0.1 did. */
} shuffle;

enum {
    RELEASED_WINDOW_BLOCKS = 8
};

static fl_status shuffle_bind(const void **state, fl_source *inner, fl_environment *environment,
                              fl_error *err)
{
    shuffle *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    const shuffle_params *p = *state;
    bool keeps_blocks = inner && inner->in_blocks && (p->buffer_size > 0 || environment->orders_as_released);
    *self = (shuffle){ p->buffer_size, p->machines, fl_next_order_key(environment), keeps_blocks };
    *state = self;
    if (!inner && p->by > FL_BY_ROWS)
        return fl_fail(err, FL_ERR_JOB,
                       "these rows come in sequence, and have no blocks or files to go by; move it to the "
                       "start of the stages, or give it only a buffer_size");
    if (self->buffer_size > 0)
        return FL_OK;
    if (!inner)
        return fl_fail(
            err, FL_ERR_JOB,
            "it needs to know how many items there are, which a generator, a filter, buckets or "
            "`on_error: skip` hide here; give it a buffer_size, or move it to the start of the stages");
    int64_t rows;
    fl_status status = fl_source_reach(inner, FL_ENDLESS, &rows, err);
    if (status == FL_OK && rows == FL_ENDLESS)
        return fl_fail(
            err, FL_ERR_JOB,
            "endless rows cannot all be shuffled; move it before repeat, or give it a buffer_size");
    if (status == FL_OK && keeps_blocks)
        self->released_block_rows = fl_source_released_block_rows(inner);
    return status;
}

static int64_t shuffle_needs(const void *state, int64_t wanted)
{
    const shuffle *self = state;
    int64_t window = self->machines > 1 ? 0 : self->buffer_size;
    return window > 0 ? fl_count_multiply(fl_divide_up(wanted, window), window) : FL_ENDLESS;
}

static int64_t permute_as_released(int64_t block, uint64_t key, int64_t rows, int64_t position)
{
    int64_t row = fl_permute_in_windows(key, block * RELEASED_WINDOW_BLOCKS, rows, position);
    if (row / block < rows / block)
        row = fl_permute(key, rows / block, row / block) * block + row % block;
    return (row + fl_random_below(&(fl_random){ key }, rows)) % rows;
}

static int64_t permute(const shuffle *self, uint64_t key, int64_t rows, int64_t index)
{
    if (self->buffer_size > 0)
        return fl_permute_in_windows(key, self->buffer_size, rows, index);
    return self->released_block_rows > 0 ? permute_as_released(self->released_block_rows, key, rows, index)
                                         : fl_permute(key, rows, index);
}

/* Each machine's part, as the shard deals them, is permuted by itself. */
static fl_place shuffle_locate(const void *state, int64_t rows, const fl_resume_offset *offset,
                               fl_place position)
{
    const shuffle *self = state;
    int64_t machines = offset ? offset->machines : self->machines;
    uint64_t key = fl_key(self->key, (uint64_t)position.epoch);
    if (machines < 2)
        return (fl_place){ position.epoch, permute(self, key, rows, position.index) };
    int64_t machine = fl_part_number(rows, machines, position.index, self->in_runs);
    fl_part part = fl_part_of(rows, machines, machine, self->in_runs);
    int64_t index =
        permute(self, fl_key(key, (uint64_t)machine), part.rows, (position.index - part.first) / part.stride);
    return (fl_place){ position.epoch, part.first + index * part.stride };
}

/*
 * Rows that come in sequence are queued one window at a time, and the epoch's end is held until they have
 * left. The state is the input's at the start of the window, and the number of items given in this epoch,
 * plus FL_HAD_BAD_ROWS if one of this window's was a bad row.
 */
typedef struct window_cursor {
    fl_cursor cursor;
    int64_t given;
    int64_t replayed; /* Up to here, the items that a restore has read again have been looked at. */
    bool had_bad_rows;
    fl_progress before, after; /* Of the input, around the window. */
} window_cursor;

/* Give the item this cursor's state. Always true. */
static bool save(const window_cursor *self, fl_item *item)
{
    item->after = self->before;
    item->after.counts[self->cursor.depth] = self->given + (self->had_bad_rows ? FL_HAD_BAD_ROWS : 0);
    return true;
}

static void take(fl_cursor *cursor, int64_t position, int64_t start, fl_item *item)
{
    const shuffle *self = cursor->state;
    uint64_t key = fl_key(self->key, (uint64_t)cursor->epoch);
    int64_t chosen =
        fl_permute_in_windows(key, self->buffer_size, start + cursor->queue.count, position) - start;
    *item = fl_item_take(&cursor->queue.items[chosen]);
}

static bool window_next(fl_cursor *cursor, fl_item *item)
{
    window_cursor *self = (window_cursor *)cursor;
    int64_t size = ((const shuffle *)cursor->state)->buffer_size;
    while (cursor->queue.count < size && cursor->held.status != FL_END) {
        if (!fl_cursor_next(cursor->inner, item))
            return false;
        self->after = item->after;
        if (item->status == FL_END)
            cursor->held = *item;
        else if (!fl_queue_push(&cursor->queue, item))
            return save(self, item);
    }
    int64_t start = self->given - self->given % size, end = start + cursor->queue.count;
    while (self->replayed < FL_MIN(self->given, end)) {
        take(cursor, self->replayed++, start, item);
        if (fl_is_new_failure(item, self->had_bad_rows))
            return save(self, item);
        fl_item_release(item);
    }
    if (self->given >= end) {
        *item = fl_item_take(&cursor->held);
        fl_queue_free(&cursor->queue);
        cursor->epoch++;
        *self = (window_cursor){ *cursor };
        return true;
    }
    take(cursor, self->given++, start, item);
    self->replayed = self->given;
    self->had_bad_rows |= item->status == FL_ERR_DATA;
    if (self->given % size == 0) {
        fl_queue_free(&cursor->queue);
        self->before = self->after;
        self->had_bad_rows = false;
    }
    return save(self, item);
}

static void window_restore(fl_cursor *cursor, fl_resume *resume)
{
    int64_t count = resume->progress.counts[cursor->depth], given = count % FL_HAD_BAD_ROWS;
    *(window_cursor *)cursor =
        (window_cursor){ *cursor, given, given - given % ((const shuffle *)cursor->state)->buffer_size,
                         count >= FL_HAD_BAD_ROWS, resume->progress };
}

static const void *shuffle_confine(const void *params, int64_t machines, fl_arena *arena)
{
    shuffle_params *confined = fl_arena_new(arena, 1, sizeof *confined);
    const shuffle_params *p = params;
    if (confined)
        *confined = (shuffle_params){ p->buffer_size, p->by, machines };
    return confined;
}

static int64_t shuffle_machines(const void *state)
{
    return FL_MAX(((const shuffle *)state)->machines, 1);
}

static fl_shuffling shuffle_shuffling(const void *params)
{
    const shuffle_params *p = params;
    return (fl_shuffling){ true, (fl_shuffle_unit)p->by, p->buffer_size };
}

const fl_def fl_stage_shuffle = {
    .role = FL_ROLE_ORDER,
    .name = "shuffle",
    .summary = "Put the rows in a new order in each epoch.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, shuffle_params, buffer_size, .min = 2, .max = 1e18,
                     .help = "Shuffle only within consecutive windows of this many rows. By default, all "
                             "rows. By blocks "
                             "or files, about how many rows are mixed at once."),
            FL_PARAM(CHOICE, shuffle_params, by, .preset = "auto", .is_addition = true,
                     .choices = (const char *const[]){ "auto", "rows", "blocks", "files", NULL },
                     .help =
                         "What is permuted. `auto` is `blocks` for compressed data, and otherwise `rows`. "
                         "`files` needs no count of the rows."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = shuffle_bind,
                                .needs = shuffle_needs,
                                .length = fl_same_count,
                                .locate_with_offset = shuffle_locate,
                                .in_sequence = &(const fl_cursor_kind){ sizeof(window_cursor), window_next,
                                                                        window_restore },
                                .confine = shuffle_confine,
                                .machines = shuffle_machines,
                                .shuffling = shuffle_shuffling,
                                .unshuffled = &fl_unchanged_order,
                                .varies = true,
                                .keeps_all = true },
};
