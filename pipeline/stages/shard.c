#include <inttypes.h>

#include "core/launcher.h"
#include "core/order.h"
#include "pipeline/stages/stages.h"

enum {
    PAD,
    DROP,
    EXACT
};

typedef struct shard {
    int64_t num_shards, shard_id;
    int remainder;
    bool contiguous; /* A source in blocks is dealt in runs, so that each block is read by one rank. */
} shard;

static fl_status find_rank(shard *self, fl_error *err)
{
    fl_ranks ranks;
    fl_status status = fl_launcher_ranks(&ranks, err);
    self->num_shards = ranks.count;
    self->shard_id = ranks.rank;
    return status;
}

static fl_status check_rank(shard *self, fl_error *err)
{
    if (self->num_shards == 0 && self->shard_id < 0)
        return find_rank(self, err);
    if (self->num_shards == 0 || self->shard_id < 0)
        return fl_fail(err, FL_ERR_JOB,
                       "give both num_shards and shard_id, or neither to take them from the launcher");
    if (self->shard_id >= self->num_shards)
        return fl_fail(err, FL_ERR_JOB,
                       "shard_id counts from 0 and must be below num_shards (%" PRId64 "), got %" PRId64,
                       self->num_shards, self->shard_id);
    return FL_OK;
}

static int64_t shard_needs(const void *state, int64_t wanted)
{
    const shard *self = state;
    return self->contiguous ? FL_ENDLESS : fl_count_multiply(wanted, self->num_shards);
}

static int64_t shard_length(const void *state, int64_t rows)
{
    const shard *self = state;
    int64_t left_over = rows % self->num_shards;
    bool gets_one_more =
        self->remainder == PAD ? left_over > 0 : self->remainder == EXACT && self->shard_id < left_over;
    return rows / self->num_shards + gets_one_more;
}

static fl_status shard_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    shard *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = *(const shard *)*state;
    *state = self;
    int64_t rows;
    fl_status status = check_rank(self, err);
    if (status != FL_OK)
        return status;
    self->contiguous = inner->in_blocks && self->num_shards > 1;
    status = fl_source_reach(inner, shard_needs(self, 1), &rows, err);
    if (status != FL_OK)
        return status;
    self->contiguous &= rows != FL_ENDLESS;
    if (rows > 0 && shard_length(self, rows) == 0)
        fl_warn(environment,
                "shard %" PRId64 " of %" PRId64 " gets nothing, since there are only %" PRId64
                " rows; use fewer shards, or `remainder: pad`",
                self->shard_id, self->num_shards, rows);
    return FL_OK;
}

static fl_place shard_locate(const void *state, int64_t rows, fl_place position)
{
    const shard *self = state;
    int64_t id = self->shard_id;
    if (!self->contiguous)
        position.index = id + position.index * self->num_shards;
    else if (self->remainder == EXACT)
        position.index += id * (rows / self->num_shards) + FL_MIN(id, rows % self->num_shards);
    else
        position.index += id * shard_length(self, rows);
    if (position.index >= rows)
        position.index %= rows;
    return position;
}

static int64_t shard_count(const void *state)
{
    return ((const shard *)state)->num_shards;
}

const fl_def fl_stage_shard = {
    .role = FL_ROLE_ORDER,
    .name = "shard",
    .summary = "Keep one rank's part: rank r of k takes positions r, r + k, and so on.",
    .version = 1,
    .params_size = sizeof(shard),
    .params =
        (const fl_param[]){
            FL_PARAM(INT, shard, num_shards, .preset = "0", .max = INT32_MAX,
                     .help = "How many ranks there are. With 0, it comes from torchrun, Open MPI or Slurm."),
            FL_PARAM(INT, shard, shard_id, .preset = "-1", .min = -1, .max = INT32_MAX,
                     .help = "This rank, from 0. With -1, it comes from the launcher too."),
            FL_PARAM(CHOICE, shard, remainder, .preset = "pad",
                     .choices = (const char *const[]){ "pad", "drop", "exact", NULL },
                     .help = "For rows that do not divide evenly: wrap to the start, leave them out, or let "
                             "shards differ."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = shard_bind,
                                .needs = shard_needs,
                                .length = shard_length,
                                .locate = shard_locate,
                                .shards = shard_count },
};
