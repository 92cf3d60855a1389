#include <math.h>

#include "readers/combined/parts.h"

enum {
    WINDOW = 256,
    BLOCKS_OF_A_PART = 4
};

typedef struct mix_params {
    fl_nodes jobs;
    fl_floats weights;
    int64_t num_samples;
} mix_params;

typedef struct mix {
    fl_parts parts;
    uint64_t key;
    int64_t *quotas; /* Each part's rows in an epoch. */
} mix;

typedef struct pick {
    int part;
    fl_place place;
} pick;

__extension__ typedef unsigned __int128 wide;

/* Each part's quota is spread evenly over the positions that the parts before it leave. */
static pick pick_at(const mix *self, fl_place place)
{
    /* A regular pattern would fall in step with a shard's stride, and give a rank only one of the parts. */
    int64_t left = self->parts.rows;
    int64_t position =
        fl_permute_in_windows(fl_key(self->key, (uint64_t)place.epoch), WINDOW, left, place.index);
    for (int part = 0;; part++) {
        int64_t quota = self->quotas[part];
        int64_t before = (int64_t)(((wide)position * (wide)quota + (wide)left / 2) / (wide)left);
        if ((int64_t)(((wide)(position + 1) * (wide)quota + (wide)left / 2) / (wide)left) > before) {
            /* A part goes on where the last epoch left it, so all its rows come up before any comes again. */
            wide count = (wide)place.epoch * (wide)quota + (wide)before,
                 length = (wide)self->parts.lengths[part];
            return (pick){ part, { (int64_t)(count / length % FL_ENDLESS), (int64_t)(count % length) } };
        }
        position -= before;
        left -= quota;
    }
}

static fl_status mix_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const mix *self = (const mix *)source;
    pick chosen = pick_at(self, request->place);
    fl_request inner = *request;
    inner.place = chosen.place;
    fl_status status = fl_source_get(self->parts.parts[chosen.part], &inner, context, row);
    if (status == FL_OK)
        row->key.index = (int64_t)fl_key((uint64_t)chosen.part, (uint64_t)row->key.index);
    return status;
}

static fl_source *mix_resolve(const fl_source *source, fl_place *place)
{
    const mix *self = (const mix *)source;
    pick chosen = pick_at(self, *place);
    *place = chosen.place;
    return self->parts.parts[chosen.part];
}

/* Its parts stand elsewhere in each epoch, so this is a run that takes in a few usual blocks of the densest.
 */
static fl_row_block mix_block_at(fl_source *source, int64_t row)
{
    const mix *self = (const mix *)source;
    double most_blocks_per_row = 0, bytes_per_row = 0;
    int64_t cut_bytes = 0;
    for (int i = 0; i < self->parts.count; i++) {
        int64_t length = self->parts.lengths[i];
        int64_t first = length == FL_ENDLESS ? 0 : fl_source_block_at(self->parts.parts[i], length / 2).end;
        first = first < length ? first : 0;
        fl_row_block usual = fl_source_block_at(self->parts.parts[i], first);
        if (usual.bytes == 0)
            continue;
        double blocks_per_row =
            (double)self->quotas[i] / (double)self->parts.rows / (double)(FL_MIN(usual.end, length) - first);
        most_blocks_per_row = FL_MAX(most_blocks_per_row, blocks_per_row);
        bytes_per_row += blocks_per_row * (double)usual.bytes;
        cut_bytes += usual.bytes;
    }
    if (most_blocks_per_row == 0)
        return (fl_row_block){ FL_ENDLESS };
    double rows = FL_MIN(FL_MAX(BLOCKS_OF_A_PART / most_blocks_per_row, WINDOW), (double)self->parts.rows);
    return (fl_row_block){ row + (int64_t)rows, (int64_t)(rows * bytes_per_row) + cut_bytes };
}

static fl_status count_rows(fl_parts *parts, const mix_params *p, fl_error *err)
{
    if (p->weights.count > 0 && p->weights.count != parts->count)
        return fl_fail(err, FL_ERR_JOB, "there are %d weights for %d jobs; give one for each",
                       p->weights.count, parts->count);
    for (int i = 0; i < parts->count; i++) {
        if (parts->lengths[i] == 0)
            return fl_fail(err, FL_ERR_JOB, "job %d has no rows to mix in", i);
        parts->rows = fl_count_add(parts->rows, parts->lengths[i]);
    }
    if (p->num_samples > 0)
        parts->rows = p->num_samples;
    if (parts->rows == FL_ENDLESS)
        return fl_fail(err, FL_ERR_JOB,
                       "a job never ends; remove its repeat, which mix does not need, or give num_samples");
    return FL_OK;
}

static fl_status share_out(mix *self, fl_floats weights, fl_error *err)
{
    double total = 0, so_far = 0;
    for (int i = 0; i < self->parts.count; i++)
        total += weights.count ? weights.values[i] : 1;
    if (total == 0)
        return fl_fail(err, FL_ERR_JOB, "every weight is 0, so nothing can be mixed");
    int64_t given = 0;
    for (int i = 0; i < self->parts.count; i++) {
        double weight = weights.count ? weights.values[i] : 1;
        so_far += weight;
        self->quotas[i] = (int64_t)nearbyint(so_far / total * (double)self->parts.rows) - given;
        given += self->quotas[i];
        if (weight > 0 && self->quotas[i] == 0)
            return fl_fail(err, FL_ERR_JOB,
                           "job %d's weight comes to less than one row in an epoch, so it would be left out; "
                           "raise num_samples, or give it the weight 0",
                           i);
    }
    self->parts.rows = given;
    return FL_OK;
}

static fl_status mix_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { FL_PARTS_METHODS, .get = mix_get, .resolve = mix_resolve,
                                               .block_at = mix_block_at };
    const mix_params *p = params;
    mix *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self ||
        !(self->quotas = fl_arena_new(&environment->arena, (size_t)p->jobs.count, sizeof *self->quotas)))
        return fl_fail_memory(err);
    *out = &self->parts.source;
    fl_status status = fl_parts_begin(&self->parts, &methods, jobs, p->jobs.count, &environment->arena, err);
    self->parts.source.varies = self->parts.source.resamples = self->parts.source.may_repeat = true;
    self->parts.source.is_mixed = status == FL_OK && fl_parts_are_mixed(&self->parts);
    self->key = fl_next_order_key(environment);
    if (status == FL_OK)
        status = count_rows(&self->parts, p, err);
    if (status == FL_OK)
        status = share_out(self, p->weights, err);
    return status == FL_OK ? fl_parts_unite_schemas(&self->parts, environment, err) : status;
}

const fl_def fl_source_mix = {
    .role = FL_ROLE_SOURCE,
    .name = "mix",
    .summary =
        "Interleave several jobs' rows at random, in exact proportion to their weights. A job that runs "
        "out starts again.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_JOBS(mix_params),
            FL_PARAM(FLOATS, mix_params, weights, .max = 1e18,
                     .help = "Each job's share of the rows; equal by default. They need not sum to 1."),
            FL_PARAM(INT, mix_params, num_samples, .preset = "0", .max = 1e15,
                     .help = "Rows in an epoch; 0 for as many as all the jobs have."),
            { 0 },
        },
    .open = mix_open,
    .is_composite = true,
};
