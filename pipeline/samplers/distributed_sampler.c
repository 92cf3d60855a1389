#include <inttypes.h>

#include "pipeline/samplers/sampler.h"

typedef struct distributed_params {
    int64_t num_shards, shard_id, num_samples, offset;
    bool shuffle;
} distributed_params;

static int64_t first_position(const distributed_params *p)
{
    return (p->shard_id - FL_MAX(p->offset, 0) + p->num_shards) % p->num_shards;
}

static fl_status distributed_bind(const void **state, fl_source *inner, fl_environment *environment,
                                  fl_error *err)
{
    const distributed_params *p = *state;
    if (p->shard_id >= p->num_shards || p->offset > p->num_shards)
        return fl_fail(err, FL_ERR_JOB,
                       "shard_id must be below num_shards (%" PRId64 "), and offset at most that",
                       p->num_shards);
    fl_status status;
    fl_sampler *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    int64_t dealt = p->offset < 0 ? self->rows : FL_MAX(self->rows - first_position(p), 0);
    fl_sampler_limit(self, fl_divide_up(dealt, p->num_shards), p->num_samples);
    return FL_OK;
}

static fl_place distributed_locate(const void *state, int64_t rows, fl_place position)
{
    const fl_sampler *self = state;
    const distributed_params *p = self->params;
    position.index = (first_position(p) + position.index * p->num_shards) % rows;
    if (p->shuffle)
        position.index = fl_permute(fl_sampler_epoch_key(self, position), rows, position.index);
    return position;
}

static int64_t distributed_shards(const void *state)
{
    return ((const distributed_params *)((const fl_sampler *)state)->params)->num_shards;
}

const fl_def fl_stage_distributed_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "distributed_sampler",
    .summary = "Shuffle and shard in one, as MindSpore does. The job's `shuffle` and `shard` keys do the "
               "same with more choices.",
    .version = 1,
    .params_size = sizeof(distributed_params),
    .params =
        (const fl_param[]){
            FL_PARAM(INT, distributed_params, num_shards, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "How many ranks there are."),
            FL_PARAM(INT, distributed_params, shard_id, .required = true, .max = INT32_MAX,
                     .help = "This rank, from 0."),
            FL_PARAM(BOOL, distributed_params, shuffle, .preset = "true",
                     .help = "Shuffle first, alike on all ranks."),
            FL_PARAM_NUM_SAMPLES(distributed_params),
            FL_PARAM(INT, distributed_params, offset, .preset = "-1", .min = -1, .max = INT32_MAX,
                     .help = "The rank that gets the first row. Anything but -1 also turns padding off."),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = distributed_bind, .locate = distributed_locate,
                                .shards = distributed_shards, .varies = true, .scatters = true },
};
