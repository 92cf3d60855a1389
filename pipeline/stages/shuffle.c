#include "core/node.h"
#include "core/order.h"
#include "pipeline/stages/window_cursor.h"

typedef struct shuffle {
    int64_t buffer_size;
    uint64_t key;
    fl_blocks blocks; /* Zero for a source with true random access. */
} shuffle;

static fl_status shuffle_bind(const void **state, fl_source *inner, fl_environment *environment,
                              fl_error *err)
{
    shuffle *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (shuffle){ ((const shuffle *)*state)->buffer_size, fl_next_order_key(environment) };
    *state = self;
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
    if (status == FL_OK && inner->in_blocks)
        self->blocks = fl_source_blocks(inner);
    return status;
}

static int64_t shuffle_needs(const void *state, int64_t wanted)
{
    int64_t window = ((const shuffle *)state)->buffer_size;
    return window > 0 ? fl_count_multiply(fl_divide_up(wanted, window), window) : FL_ENDLESS;
}

static int64_t shuffle_length(const void *state, int64_t rows)
{
    return rows;
}

/* Rows are permuted within a window of blocks, and blocks over the whole source. */
static int64_t permute_by_block(fl_blocks blocks, uint64_t key, int64_t rows, int64_t position)
{
    int64_t row = fl_permute_in_windows(key, blocks.rows * blocks.window, rows, position);
    int64_t whole_blocks = rows / blocks.rows;
    if (row / blocks.rows < whole_blocks)
        row = fl_permute(key, whole_blocks, row / blocks.rows) * blocks.rows + row % blocks.rows;
    /* Blocks start elsewhere in each epoch, so no two rows always travel together or always come last. */
    return (row + fl_random_below(&(fl_random){ key }, rows)) % rows;
}

static fl_place shuffle_locate(const void *state, int64_t rows, fl_place position)
{
    const shuffle *self = state;
    uint64_t key = fl_key(self->key, (uint64_t)position.epoch);
    if (self->buffer_size > 0)
        position.index = fl_permute_in_windows(key, self->buffer_size, rows, position.index);
    else if (self->blocks.rows > 0)
        position.index = permute_by_block(self->blocks, key, rows, position.index);
    else
        position.index = fl_permute(key, rows, position.index);
    return position;
}

static fl_status shuffle_follow(const void *state, fl_cursor *inner, fl_arena *arena, fl_cursor **out,
                                fl_error *err)
{
    const shuffle *self = state;
    return fl_window_cursor_create(inner, self->buffer_size, self->key, arena, out, err);
}

const fl_def fl_stage_shuffle = {
    .role = FL_ROLE_ORDER,
    .name = "shuffle",
    .summary =
        "Put the rows in a new order in each epoch. Compressed files are shuffled by block and window.",
    .version = 1,
    .params_size = sizeof(shuffle),
    .params =
        (const fl_param[]){
            FL_PARAM(INT, shuffle, buffer_size, .min = 2, .max = 1e18,
                     .help =
                         "Shuffle only within consecutive windows of this many rows. By default, all rows."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = shuffle_bind,
                                .needs = shuffle_needs,
                                .length = shuffle_length,
                                .locate = shuffle_locate,
                                .follow = shuffle_follow,
                                .varies = true },
};
