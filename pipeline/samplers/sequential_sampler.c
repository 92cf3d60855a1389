#include "pipeline/samplers/sampler.h"

typedef struct sequential_params {
    int64_t start_index, num_samples;
} sequential_params;

static fl_status sequential_bind(const void **state, fl_source *inner, fl_environment *environment,
                                 fl_error *err)
{
    const sequential_params *p = *state;
    fl_status status;
    fl_sampler *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    fl_sampler_limit(self, self->rows - p->start_index, p->num_samples);
    return fl_sampler_check_indices(self, (fl_ints){ p->start_index > 0, &p->start_index }, err);
}

static fl_place sequential_locate(const void *state, int64_t rows, fl_place position)
{
    const sequential_params *p = ((const fl_sampler *)state)->params;
    return (fl_place){ position.epoch, position.index + p->start_index };
}

const fl_def fl_stage_sequential_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "sequential_sampler",
    .summary = "Pick a run of the source's rows.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, sequential_params, start_index, .preset = "0", .max = 1e18,
                     .help = "The first row's number."),
            FL_PARAM_NUM_SAMPLES(sequential_params),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = sequential_bind, .locate = sequential_locate },
};
