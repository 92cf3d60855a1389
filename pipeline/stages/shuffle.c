#include "core/node.h"
#include "core/order.h"

typedef struct shuffle {
    uint64_t key;
    int64_t rows;
    fl_blocks blocks; /* Zero for a source with true random access. */
} shuffle;

static fl_status shuffle_bind(const void **state, fl_source *inner, fl_environment *environment,
                              fl_error *err)
{
    shuffle *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *state = self;
    /* The ops' keys are derived from their ranks, which count up from 0. */
    self->key = fl_key(environment->seed, UINT64_MAX);
    fl_status status = fl_source_reach(inner, FL_ENDLESS, &self->rows, err);
    if (status == FL_OK && self->rows == FL_ENDLESS)
        return fl_fail(err, FL_ERR_JOB, "endless rows cannot be shuffled; move it before repeat");
    if (status == FL_OK && inner->in_blocks)
        self->blocks = fl_source_blocks(inner);
    return status;
}

static int64_t shuffle_needs(const void *state, int64_t wanted)
{
    return FL_ENDLESS;
}

static int64_t shuffle_length(const void *state, int64_t rows)
{
    return rows;
}

/* Rows are permuted within a window of blocks, and blocks over the whole source. */
static int64_t permute_by_block(const shuffle *self, uint64_t key, int64_t position)
{
    int64_t block_rows = self->blocks.rows, window_rows = block_rows * self->blocks.window;
    int64_t start = position - position % window_rows;
    uint64_t window_key = fl_key(key, (uint64_t)start);
    int64_t row = start + fl_permute(window_key, FL_MIN(window_rows, self->rows - start), position - start);
    int64_t whole_blocks = self->rows / block_rows;
    if (row / block_rows < whole_blocks)
        row = fl_permute(key, whole_blocks, row / block_rows) * block_rows + row % block_rows;
    /* Blocks start elsewhere in each epoch, so no two rows always travel together or always come last. */
    return (row + fl_random_below(&(fl_random){ key }, self->rows)) % self->rows;
}

static fl_place shuffle_locate(const void *state, int64_t rows, fl_place position)
{
    const shuffle *self = state;
    uint64_t key = fl_key(self->key, (uint64_t)position.epoch);
    position.index = self->blocks.rows ? permute_by_block(self, key, position.index)
                                       : fl_permute(key, self->rows, position.index);
    return position;
}

const fl_def fl_stage_shuffle = {
    .role = FL_ROLE_ORDER,
    .name = "shuffle",
    .summary =
        "Put all the rows in a new order in each epoch. Compressed files are shuffled by block and window.",
    .version = 1,
    .order = &(const fl_order){ .bind = shuffle_bind,
                                .needs = shuffle_needs,
                                .length = shuffle_length,
                                .locate = shuffle_locate },
};
