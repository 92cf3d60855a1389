#include "pipeline/samplers/sampler.h"

typedef struct subset_params {
    fl_ints indices;
    int64_t num_samples;
} subset_params;

static const fl_param subset_table[] = {
    FL_PARAM(INTS, subset_params, indices, .required = true, .max = 1e18,
             .help = "The rows' numbers in the source, from 0."),
    FL_PARAM_NUM_SAMPLES(subset_params),
    { 0 },
};

static fl_status subset_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    const subset_params *p = *state;
    fl_status status;
    fl_sampler *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    fl_sampler_limit(self, p->indices.count, p->num_samples);
    return fl_sampler_check_indices(self, p->indices, err);
}

static fl_place subset_locate(const void *state, int64_t rows, fl_place position)
{
    const subset_params *p = ((const fl_sampler *)state)->params;
    return (fl_place){ position.epoch, p->indices.values[position.index] };
}

static fl_place subset_random_locate(const void *state, int64_t rows, fl_place position)
{
    const subset_params *p = ((const fl_sampler *)state)->params;
    position.index = fl_permute(fl_sampler_epoch_key(state, position), p->indices.count, position.index);
    return subset_locate(state, rows, position);
}

const fl_def fl_stage_subset_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "subset_sampler",
    .summary = "Pick the listed rows, in that order.",
    .version = 1,
    .params = subset_table,
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = subset_bind, .locate = subset_locate,
                                .scatters = true, .repeats_rows = true },
};

const fl_def fl_stage_subset_random_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "subset_random_sampler",
    .summary = "Pick the listed rows, in a new order in each epoch.",
    .version = 1,
    .params = subset_table,
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = subset_bind, .locate = subset_random_locate,
                                .varies = true, .scatters = true, .repeats_rows = true },
};
