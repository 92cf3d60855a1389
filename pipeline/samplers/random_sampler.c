#include "pipeline/samplers/sampler.h"
#include "pipeline/stages/ordered.h"

typedef struct random_params {
    bool replacement, may_exceed;
    int64_t num_samples;
} random_params;

static fl_status random_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    const random_params *p = *state;
    fl_status status;
    fl_sampler *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (self)
        fl_sampler_limit(self,
                         p->replacement && p->may_exceed && self->rows > 0
                             ? FL_MAX(self->rows, p->num_samples)
                             : self->rows,
                         p->num_samples);
    return status;
}

static fl_place random_locate(const void *state, int64_t rows, fl_place position)
{
    const fl_sampler *self = state;
    fl_random random = fl_sampler_random(self, position);
    position.index = ((const random_params *)self->params)->replacement
                         ? fl_random_below(&random, rows)
                         : fl_permute(fl_sampler_epoch_key(self, position), rows, position.index);
    return position;
}

static fl_shuffling random_shuffling(const void *params)
{
    static const fl_order only_takes = { FL_SAMPLER_ORDER, .locate = fl_same_place };
    return ((const random_params *)params)->replacement ? (fl_shuffling){ 0 }
                                                        : (fl_shuffling){ true, .rest = &only_takes };
}

const fl_def fl_stage_random_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "random_sampler",
    .summary = "Draw the source's rows at random, anew in each epoch, and by default never more than it has.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(BOOL, random_params, replacement, .preset = "false",
                     .help = "Let a row be drawn more than once."),
            FL_PARAM_NUM_SAMPLES(random_params),
            FL_PARAM(BOOL, random_params, may_exceed, .preset = "false", .is_addition = true,
                     .help = "With replacement, draw `num_samples` even if the source has fewer."),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = random_bind, .locate = random_locate,
                                .shuffling = random_shuffling, .varies = true, .scatters = true,
                                .repeats_rows = true },
};
