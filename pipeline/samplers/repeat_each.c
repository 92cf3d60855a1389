#include "model/order.h"
#include "pipeline/stages/stages.h"

static int64_t copies(const void *state)
{
    return ((const fl_count_params *)state)->count;
}

static int64_t repeat_each_needs(const void *state, int64_t wanted)
{
    return wanted == FL_ENDLESS ? wanted : fl_divide_up(wanted, copies(state));
}

static int64_t repeat_each_length(const void *state, int64_t rows)
{
    return fl_count_multiply(rows, copies(state));
}

static fl_place repeat_each_locate(const void *state, int64_t rows, fl_place position)
{
    return (fl_place){ position.epoch, position.index / copies(state) };
}

const fl_def fl_stage_repeat_each = {
    .role = FL_ROLE_ORDER,
    .name = "repeat_each",
    .summary = "Repeated augmentation: give each row several times running, each with its own randomness. "
               "Under `shard`, the copies go to different ranks.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "How many times."),
            { 0 },
        },
    .order = &(const fl_order){ .needs = repeat_each_needs,
                                .length = repeat_each_length,
                                .locate = repeat_each_locate,
                                .placement = FL_BEFORE_SHARD,
                                .keeps_all = true,
                                .repeats_rows = true },
};
