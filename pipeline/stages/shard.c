#include <inttypes.h>

#include "pipeline/ranks/launcher.h"
#include "pipeline/stages/map.h"
#include "pipeline/stages/ordered.h"
#include "pipeline/stages/part.h"

enum {
    PAD,
    DROP,
    EXACT
};

typedef struct shard_params {
    int64_t num_shards, shard_id, num_machines;
    int remainder;
    bool with_valid, machine_local;
} shard_params;

typedef struct shard {
    shard_params params;
    int64_t machine, local_rank, local_count; /* All ranks count as one machine, unless `machine_local`. */
    int64_t turn; /* Machines take turns first, so each keeps to the same positions modulo their count. */
    bool is_automatic;
    bool in_runs; /* As release 0.1 dealt a source in blocks, which now comes in lanes. */
} shard;

static bool leaves_rank_open(const shard_params *p)
{
    return p->num_shards == 0 && p->shard_id < 0;
}

static fl_status find_rank(shard_params *p, const fl_environment *environment, fl_error *err)
{
    if (leaves_rank_open(p)) {
        fl_ranks ranks;
        fl_status status = fl_ranks_of(environment, &ranks, err);
        p->num_shards = ranks.count;
        p->shard_id = ranks.rank;
        return status;
    }
    if (p->num_shards == 0 || p->shard_id < 0)
        return fl_fail(err, FL_ERR_JOB,
                       "give both num_shards and shard_id, or neither to take them from the launcher");
    if (p->shard_id >= p->num_shards)
        return fl_fail(err, FL_ERR_JOB,
                       "shard_id counts from 0 and must be below num_shards (%" PRId64 "), got %" PRId64,
                       p->num_shards, p->shard_id);
    return FL_OK;
}

static fl_status find_machines(shard_params *p, const fl_environment *environment, fl_error *err)
{
    fl_ranks ranks;
    if (fl_ranks_of(environment, &ranks, NULL) != FL_OK || ranks.count != p->num_shards ||
        ranks.local_count == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "no launcher says how many machines these %" PRId64
                       " shards are on; give num_machines",
                       p->num_shards);
    p->num_machines = ranks.count / ranks.local_count;
    if (ranks.count % ranks.local_count != 0 || (ranks.machines > 0 && ranks.machines != p->num_machines))
        return fl_fail(
            err, FL_ERR_JOB,
            "machine_local needs the same number of ranks on every machine, and %s has put %" PRId64
            " of %" PRId64 " on this one",
            ranks.launcher, ranks.local_count, ranks.count);
    if (ranks.local_rank >= 0 && ranks.local_rank != ranks.rank % ranks.local_count)
        return fl_fail(
            err, FL_ERR_JOB,
            "machine_local needs each machine's ranks to be consecutive, and %s has made rank %" PRId64
            " number %" PRId64 " of this machine's %" PRId64
            "; use mpirun's --map-by slot, or srun's --distribution=block",
            ranks.launcher, ranks.rank, ranks.local_rank, ranks.local_count);
    return FL_OK;
}

/* Fill in what is left to the launcher. `num_machines` becomes 1 unless the shard is machine-local. */
static fl_status ask_launcher(shard_params *p, const fl_environment *environment, fl_error *err)
{
    fl_status status = find_rank(p, environment, err);
    if (status != FL_OK)
        return status;
    if (!p->machine_local && p->num_machines > 0)
        return fl_fail(err, FL_ERR_JOB, "num_machines has no effect without `machine_local: true`");
    if (p->num_machines == 0 && p->machine_local && p->num_shards > 1)
        return find_machines(p, environment, err);
    p->num_machines = FL_MAX(p->num_machines, 1);
    if (p->num_shards % p->num_machines != 0)
        return fl_fail(err, FL_ERR_JOB,
                       "%" PRId64 " shards cannot be divided evenly among %" PRId64
                       " machines; correct num_machines",
                       p->num_shards, p->num_machines);
    return FL_OK;
}

static int64_t shard_needs(const void *state, int64_t wanted)
{
    const shard *self = state;
    return self->in_runs ? FL_ENDLESS : fl_count_multiply(wanted, self->params.num_shards);
}

static int64_t shard_length(const void *state, int64_t rows)
{
    const shard *self = state;
    const shard_params *p = &self->params;
    int64_t left_over = rows % p->num_shards;
    bool gets_one_more =
        p->remainder == PAD ? left_over > 0 : p->remainder == EXACT && self->turn < left_over;
    return rows / p->num_shards + gets_one_more;
}

static fl_status shard_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    shard *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    shard_params *p = &self->params;
    *p = *(const shard_params *)*state;
    *state = self;
    self->is_automatic = leaves_rank_open(p);
    if (!inner && (p->with_valid || p->machine_local))
        return fl_fail(err, FL_ERR_JOB,
                       "with_valid and machine_local need rows by number, and these come in sequence; move "
                       "the shard to the start of the stages");
    if (inner && inner->schema.batch_rank > 0 && p->with_valid)
        return fl_fail(err, FL_ERR_JOB,
                       "with_valid marks rows, not batches; move the shard before the batch");
    fl_status status = ask_launcher(p, environment, err);
    if (status != FL_OK)
        return status;
    self->local_count = p->num_shards / p->num_machines;
    self->machine = p->shard_id / self->local_count;
    self->local_rank = p->shard_id % self->local_count;
    self->turn = self->machine + self->local_rank * p->num_machines;

    /* Padding keeps trainers in step. In files it would be rows that come twice. */
    bool drops_padding = environment->writing && p->remainder == PAD && !p->with_valid;
    if (!inner) {
        p->remainder = drops_padding ? EXACT : p->remainder;
        return FL_OK;
    }
    self->in_runs = environment->orders_as_released && inner->in_blocks && p->num_shards > 1;
    int64_t rows;
    status = fl_source_reach(inner, drops_padding ? FL_ENDLESS : shard_needs(self, 1), &rows, err);
    if (status != FL_OK)
        return status;
    if (drops_padding && rows != FL_ENDLESS && rows % p->num_shards != 0) {
        p->remainder = EXACT;
        environment->dropped_padding = true;
    }
    self->in_runs &= rows != FL_ENDLESS;
    if (rows > 0 && shard_length(self, rows) == 0)
        fl_warn(environment,
                "shard %" PRId64 " of %" PRId64 " gets nothing, since there are only %" PRId64
                " rows; use fewer shards, or `remainder: pad`",
                p->shard_id, p->num_shards, rows);
    return FL_OK;
}

/* The inner index of a position. Padding wraps to the start of this machine's rows, which it has cached. */
static int64_t deal(const shard *self, int64_t rows, const fl_resume_offset *offset, int64_t index,
                    bool *is_padding)
{
    const shard_params *p = &self->params;
    if (!self->in_runs) {
        index = fl_resume_offset_start(offset, index, p->num_shards) + self->turn;
        *is_padding = index >= rows;
        if (!*is_padding)
            return index;
    }
    fl_part own = fl_part_of(rows, p->num_machines, self->machine, self->in_runs);
    if (!self->in_runs)
        index /= p->num_machines;
    else if (p->remainder == EXACT)
        index += fl_part_of(own.rows, self->local_count, self->local_rank, true).first;
    else
        index += self->local_rank * shard_length(self, rows);
    if (self->in_runs)
        *is_padding = index >= own.rows;
    return own.rows > 0 ? own.first + index % own.rows * own.stride : self->turn % rows;
}

static fl_place shard_locate(const void *state, int64_t rows, const fl_resume_offset *offset,
                             fl_place position)
{
    bool is_padding;
    position.index = deal(state, rows, offset, position.index, &is_padding);
    return position;
}

static fl_share shard_share(const void *state)
{
    const shard *self = state;
    const shard_params *p = &self->params;
    return (fl_share){ p->num_shards,
                       p->shard_id,
                       p->num_machines,
                       .in_turns = !self->in_runs,
                       .uneven = p->remainder == EXACT && p->num_shards > 1,
                       .pads = p->remainder == PAD,
                       .is_automatic = self->is_automatic,
                       .is_machine_local = p->machine_local,
                       .marks_padding = p->with_valid };
}

static fl_share shard_foresee(const void *params, const fl_environment *environment)
{
    shard self = { *(const shard_params *)params, .is_automatic = leaves_rank_open(params) };
    return !environment || ask_launcher(&self.params, environment, NULL) == FL_OK ? shard_share(&self)
                                                                                  : (fl_share){ 0 };
}

/*
 * Of rows that come in sequence every rank reads all, a round at a time, and keeps its turns. The state is
 * the input's after a whole round, which is the same on all ranks.
 */
static bool shard_next(fl_cursor *cursor, fl_item *item)
{
    const shard_params *p = &((const shard *)cursor->state)->params;
    fl_queue *round = &cursor->queue;
    while (round->count < p->num_shards && cursor->held.status != FL_END) {
        if (!fl_cursor_next(cursor->inner, item))
            return false;
        /* A failure that is no bad row, such as a generator's, concerns every rank. */
        if (item->status == FL_END)
            cursor->held = *item;
        else if ((item->status < 0 && item->status != FL_ERR_DATA) || !fl_queue_push(round, item))
            return true;
    }
    if (shard_length(cursor->state, round->count) == 0) {
        *item = fl_item_take(&cursor->held);
    } else {
        /* The epoch's first items are long gone, so padding repeats those of the last round. */
        fl_progress after = round->items[round->count - 1].after;
        *item = fl_item_take(&round->items[p->shard_id % round->count]);
        item->after = after;
    }
    while (round->count > 0)
        fl_item_release(&round->items[--round->count]);
    return true;
}

static void find_validity(const fl_source *inner, const fl_request *request, void *value)
{
    const fl_ordered *ordered = (const fl_ordered *)inner;
    bool is_padding = false;
    deal(ordered->state, ordered->inner_rows, fl_ordered_offset(ordered, request->place),
         request->place.index, &is_padding);
    *(bool *)value = !is_padding;
}

static fl_status add_valid_column(fl_source **top, fl_arena *arena, fl_error *err)
{
    return fl_add_column(top, "valid", FL_BOOL, find_validity, arena, err);
}

const fl_def fl_stage_shard = {
    .role = FL_ROLE_ORDER,
    .name = "shard",
    .summary = "Keep one rank's part: rank r of k takes positions r, r + k, and so on.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, shard_params, num_shards, .preset = "0", .max = INT32_MAX,
                     .help = "How many ranks there are. With 0, it comes from the launcher."),
            FL_PARAM(INT, shard_params, shard_id, .preset = "-1", .min = -1, .max = INT32_MAX,
                     .help = "This rank, from 0. With -1, it comes from the launcher too."),
            FL_PARAM(CHOICE, shard_params, remainder, .preset = "pad",
                     .choices = (const char *const[]){ "pad", "drop", "exact", NULL },
                     .help = "For rows that do not divide evenly: wrap to the start, leave them out, or let "
                             "shards differ."),
            FL_PARAM(BOOL, shard_params, with_valid, .preset = "false",
                     .help = "Add the bool column 'valid', which is false for padding."),
            FL_PARAM(BOOL, shard_params, machine_local, .preset = "false",
                     .help = "Keep each machine to the same rows in every epoch, and shuffle only among "
                             "those, so that the machines' caches add up."),
            FL_PARAM(INT, shard_params, num_machines, .preset = "0", .max = INT32_MAX,
                     .help = "For machine_local: how many machines share the ranks, in equal consecutive "
                             "runs. With 0, it comes from the launcher."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = shard_bind,
                                .needs = shard_needs,
                                .length = shard_length,
                                .locate_with_offset = shard_locate,
                                .share = shard_share,
                                .in_sequence = &(const fl_cursor_kind){ sizeof(fl_cursor), shard_next },
                                .foresee_share = shard_foresee,
                                .mark_padding = add_valid_column,
                                .is_the_shard = true },
};
