#include "model/order.h"
#include "pipeline/stages/range_cursor.h"
#include "pipeline/stages/stages.h"

static int64_t skipped(const void *state)
{
    return ((const fl_count_params *)state)->count;
}

static int64_t skip_needs(const void *state, int64_t wanted)
{
    return fl_count_add(wanted, skipped(state));
}

static int64_t skip_length(const void *state, int64_t rows)
{
    return FL_MAX(rows - skipped(state), 0);
}

static fl_place skip_locate(const void *state, int64_t rows, fl_place position)
{
    position.index += skipped(state);
    return position;
}

static fl_status skip_follow(const void *state, fl_cursor *inner, fl_arena *arena, fl_cursor **out,
                             fl_error *err)
{
    return fl_range_cursor_create(inner, skipped(state), FL_ENDLESS, arena, out, err);
}

const fl_def fl_stage_skip = {
    .role = FL_ROLE_ORDER,
    .name = "skip",
    .summary = "Leave out the first rows of each epoch; after batch, the first batches.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .required = true, .max = 1e18,
                     .help = "How many to leave out."),
            { 0 },
        },
    .order = &(const fl_order){ .needs = skip_needs,
                                .length = skip_length,
                                .locate = skip_locate,
                                .follow = skip_follow,
                                .cuts = FL_CUTS_START,
                                .counts_rows = true },
};
