#include <inttypes.h>

#include "pipeline/samplers/sampler.h"

typedef struct distributed_params {
    int64_t num_shards, shard_id, num_samples, offset;
    bool shuffle, in_runs;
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
    if (p->in_runs && p->offset >= 0)
        return fl_fail(err, FL_ERR_JOB, "in_runs cannot be combined with an offset");
    fl_status status;
    return fl_sampler_begin(state, sizeof(fl_sampler), inner, environment, &status, err) ? FL_OK : status;
}

static int64_t distributed_length(const void *state, int64_t rows)
{
    const distributed_params *p = ((const fl_sampler *)state)->params;
    int64_t dealt = p->offset < 0 ? rows : FL_MAX(rows - first_position(p), 0);
    return FL_MIN(fl_divide_up(dealt, p->num_shards), p->num_samples > 0 ? p->num_samples : FL_ENDLESS);
}

static fl_place deal(const void *state, int64_t rows, const fl_resume_offset *offset, fl_place position)
{
    const distributed_params *p = ((const fl_sampler *)state)->params;
    position.index = p->in_runs
                         ? p->shard_id * fl_divide_up(rows, p->num_shards) + position.index
                         : first_position(p) + fl_resume_offset_start(offset, position.index, p->num_shards);
    position.index %= rows;
    return position;
}

static fl_place distributed_locate(const void *state, int64_t rows, const fl_resume_offset *offset,
                                   fl_place position)
{
    const fl_sampler *self = state;
    position = deal(state, rows, offset, position);
    if (((const distributed_params *)self->params)->shuffle)
        position.index = fl_permute(fl_sampler_epoch_key(self, position), rows, position.index);
    return position;
}

static fl_share distributed_foresee(const void *params, const fl_environment *environment)
{
    const distributed_params *p = params;
    return (fl_share){ p->num_shards,
                       p->shard_id,
                       1,
                       .in_turns = p->num_samples == 0 && p->offset < 0 && !p->in_runs,
                       .uneven = p->offset >= 0,
                       .in_runs = p->in_runs,
                       .pads = p->offset < 0,
                       .shuffles = p->shuffle };
}

static fl_share distributed_share(const void *state)
{
    return distributed_foresee(((const fl_sampler *)state)->params, NULL);
}

static fl_shuffling distributed_shuffling(const void *params)
{
    static const fl_order only_deals = { .length = distributed_length,
                                         .locate_with_offset = deal,
                                         .share = distributed_share,
                                         .counts_rows = true };
    return (fl_shuffling){ ((const distributed_params *)params)->shuffle, .rest = &only_deals };
}

const fl_def fl_stage_distributed_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "distributed_sampler",
    .summary = "Shuffle and shard in one, as MindSpore does. The job's `shuffle` and `shard` keys do the "
               "same with more choices.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, distributed_params, num_shards, .required = true, .min = 1, .max = INT32_MAX,
                     .per_rank = true, .help = "How many ranks there are."),
            FL_PARAM(INT, distributed_params, shard_id, .required = true, .max = INT32_MAX, .per_rank = true,
                     .help = "This rank, from 0."),
            FL_PARAM(BOOL, distributed_params, shuffle, .preset = "true",
                     .help = "Shuffle first, alike on all ranks."),
            FL_PARAM_NUM_SAMPLES(distributed_params),
            FL_PARAM(INT, distributed_params, offset, .preset = "-1", .min = -1, .max = INT32_MAX,
                     .help = "The rank that gets the first row. Anything but -1 also turns padding off."),
            FL_PARAM(BOOL, distributed_params, in_runs, .preset = "false", .is_addition = true,
                     .help = "Give each rank consecutive rows. A state then suits only as many ranks."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = distributed_bind,
                                .length = distributed_length,
                                .shuffling = distributed_shuffling,
                                .locate_with_offset = distributed_locate,
                                .share = distributed_share,
                                .foresee_share = distributed_foresee,
                                .placement = FL_BEFORE_SHUFFLE,
                                .counts_rows = true,
                                .varies = true,
                                .scatters = true },
};
