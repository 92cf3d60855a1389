/* Each pass is an epoch of its own for the stages before it, with a new shuffle and new augmentation. */
#include "model/order.h"
#include "pipeline/stages/stages.h"

static int64_t passes(const void *state)
{
    int64_t count = ((const fl_count_params *)state)->count;
    return count < 0 ? FL_ENDLESS : count;
}

static int64_t inner_epoch(const void *state, int64_t epoch, int64_t pass)
{
    /* A later `take` can end an endless epoch, and the next must not replay its passes. */
    int64_t stride = FL_MIN(passes(state), INT64_C(1) << 32);
    return fl_count_add(fl_count_multiply(epoch, stride), pass);
}

static fl_status repeat_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    return passes(*state) == 0 ? fl_fail(err, FL_ERR_JOB, "count must be 1 or more, or -1 for no end")
                               : FL_OK;
}

static int64_t repeat_needs(const void *state, int64_t wanted)
{
    return wanted;
}

static int64_t repeat_length(const void *state, int64_t rows)
{
    return fl_count_multiply(rows, passes(state));
}

static fl_place repeat_locate(const void *state, int64_t rows, fl_place position)
{
    return (fl_place){ inner_epoch(state, position.epoch, position.index / rows), position.index % rows };
}

enum {
    MOST_EMPTY_PASSES = 100
};

/* It holds what came with the ends of passes. */
typedef struct repeat_cursor {
    fl_cursor cursor;
    int64_t pass, ends_in_a_row;
} repeat_cursor;

static bool repeat_next(fl_cursor *cursor, fl_item *item)
{
    repeat_cursor *self = (repeat_cursor *)cursor;
    while (fl_cursor_next(cursor->inner, item)) {
        fl_item_absorb(item, &cursor->held);
        self->ends_in_a_row = item->status == FL_END ? self->ends_in_a_row + 1 : 0;
        if (item->status != FL_END) {
            item->after.counts[cursor->depth] = self->pass;
            return true;
        }
        if (++self->pass == passes(cursor->state)) {
            self->pass = self->ends_in_a_row = 0;
            return true;
        }
        if (passes(cursor->state) == FL_ENDLESS && self->ends_in_a_row > MOST_EMPTY_PASSES) {
            fl_item_fail_barren(item);
            item->after.counts[cursor->depth] = self->pass;
            self->ends_in_a_row = 0;
            return true;
        }
        cursor->held = *item;
    }
    return false;
}

static void repeat_restore(fl_cursor *cursor, fl_resume *resume)
{
    repeat_cursor *self = (repeat_cursor *)cursor;
    self->pass = resume->progress.counts[cursor->depth];
    self->ends_in_a_row = 0;
    resume->epoch = inner_epoch(cursor->state, resume->epoch, self->pass);
    resume->end_epoch = inner_epoch(cursor->state, resume->end_epoch, 0);
}

const fl_def fl_stage_repeat = {
    .role = FL_ROLE_ORDER,
    .name = "repeat",
    .summary = "Make each epoch several passes over the rows. Before batch, batches span the passes.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .preset = "-1", .min = -1, .max = INT32_MAX,
                     .help = "How many passes; -1 for no end."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = repeat_bind,
                                .needs = repeat_needs,
                                .length = repeat_length,
                                .locate = repeat_locate,
                                .in_sequence = &(const fl_cursor_kind){ sizeof(repeat_cursor), repeat_next,
                                                                        repeat_restore },
                                .keeps_all = true,
                                .makes_passes = true },
};
