#include "readers/combined/mix.h"

#include <limits.h>
#include <math.h>

#include "readers/combined/interleave.h"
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
    fl_interleaving interleaving;
} mix;

typedef struct pick {
    int part;
    fl_place place;
} pick;

__extension__ typedef unsigned __int128 wide;

/* A regular pattern would fall in step with a shard's stride, and give a rank only one of the parts. */
static int64_t position_of(const mix *self, fl_place place)
{
    return fl_permute_in_windows(fl_key(self->key, (uint64_t)place.epoch), WINDOW, self->parts.rows,
                                 place.index);
}

/* A part goes on where the last epoch left it, so all its rows come up before any comes again. */
static pick pick_at(const mix *self, fl_place place)
{
    int64_t before = position_of(self, place);
    int part = fl_interleaving_locate(&self->interleaving, &before);
    wide count = (wide)place.epoch * (wide)self->quotas[part] + (wide)before,
         length = (wide)self->parts.lengths[part];
    if (count < length)
        return (pick){ part, { 0, (int64_t)count } };
    return (pick){ part, { (int64_t)(count / length % FL_ENDLESS), (int64_t)(count % length) } };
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
    self->interleaving = (fl_interleaving){ p->jobs.count, self->quotas, self->parts.rows };
    if (status == FL_OK && p->jobs.count > FL_MOST_CHAINED_PARTS && !environment->mixes_as_released) {
        environment->has_large_mix = true;
        status =
            fl_interleaving_plant(&self->interleaving, &environment->arena) ? FL_OK : fl_fail_memory(err);
    }
    fl_parts_count_tokens(&self->parts, self->quotas);
    return status == FL_OK ? fl_parts_unite_schemas(&self->parts, environment, err) : status;
}

bool fl_source_is_mix(const fl_source *source)
{
    return source->methods->get == mix_get;
}

/* Each part's rows in it. NULL when memory runs out. */
static int64_t *count_stretch(const mix *self, fl_mix_stretch stretch, fl_arena *arena)
{
    int64_t *counts = fl_arena_new(arena, (size_t)self->parts.count, sizeof *counts);
    if (!counts)
        return NULL;
    int64_t end = FL_MIN(stretch.end.index, self->parts.rows);
    fl_interleaving_count(&self->interleaving, end - end % WINDOW, counts);
    for (int64_t index = end - end % WINDOW; index < end; index++)
        counts[pick_at(self, (fl_place){ stretch.end.epoch, index }).part]++;
    for (int i = 0; i < self->parts.count; i++)
        counts[i] = fl_count_add(counts[i], fl_count_multiply(stretch.passes, self->quotas[i]));
    return counts;
}

void fl_mix_report(const fl_source *source, int64_t epochs, fl_mix_stretch whole, fl_mix_stretch partial,
                   fl_arena *arena, fl_value *list)
{
    const mix *self = (const mix *)source;
    const int64_t *each_epoch = count_stretch(self, whole, arena),
                  *since = count_stretch(self, partial, arena);
    for (int i = 0; each_epoch && since && i < self->parts.count; i++) {
        const fl_source *part = self->parts.parts[i];
        int64_t rows = fl_count_add(fl_count_multiply(epochs, each_epoch[i]), since[i]);
        char name[PATH_MAX];
        fl_source_name(part, name, sizeof name);
        fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, entry, "source", name);
        fl_value_add_int(arena, entry, "rows", rows);
        if (part->tokens_per_row > 0)
            fl_value_add_int(arena, entry, "tokens",
                             llround(fmin((double)rows * part->tokens_per_row, 0x1p62)));
        else
            fl_value_add(arena, entry, "tokens", FL_VALUE_NULL);
        fl_value_add_float(
            arena, entry, "passes",
            self->parts.lengths[i] == FL_ENDLESS ? NAN : (double)rows / (double)self->parts.lengths[i], 9);
    }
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
    .weighs_rows = true,
};
