#include "model/order.h"
#include "pipeline/stages/range_cursor.h"
#include "pipeline/stages/stages.h"

static int64_t at_most(const void *state, int64_t rows)
{
    int64_t count = ((const fl_count_params *)state)->count;
    return count < 0 ? rows : FL_MIN(count, rows);
}

static fl_status take_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    return at_most(*state, 1) == 0 ? fl_fail(err, FL_ERR_JOB, "count must be 1 or more, or -1 for all")
                                   : FL_OK;
}

static fl_place take_locate(const void *state, int64_t rows, fl_place position)
{
    return position;
}

static fl_status take_follow(const void *state, fl_cursor *inner, fl_arena *arena, fl_cursor **out,
                             fl_error *err)
{
    return fl_range_cursor_create(inner, 0, at_most(state, FL_ENDLESS), arena, out, err);
}

const fl_def fl_stage_take = {
    .role = FL_ROLE_ORDER,
    .name = "take",
    .summary = "Keep only the first rows of each epoch; after batch, the first batches.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .preset = "-1", .min = -1, .max = 1e18,
                     .help = "How many to keep; -1 for all."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = take_bind,
                                .needs = at_most,
                                .length = at_most,
                                .locate = take_locate,
                                .follow = take_follow,
                                .cuts = FL_CUTS_END,
                                .counts_rows = true },
};
