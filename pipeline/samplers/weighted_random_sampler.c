#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "ops/elementary.h"
#include "pipeline/samplers/sampler.h"
#include "pipeline/stages/epoch_tables.h"

typedef struct weighted_params {
    fl_floats weights;
    int64_t num_samples;
    bool replacement;
} weighted_params;

enum {
    ROWS_PER_SLICE = 8 /* At most, on average: a cache line of totals. */
};

typedef struct runner {
    double time;
    int64_t row;
} runner;

typedef struct weighted {
    fl_sampler sampler;
    double *totals; /* Of the weights up to and including each. */
    int last;       /* The last row with any weight. */
    /* With replacement: the row at the start of each equal slice of the sum, so that a draw searches only
     * one. */
    int *slice_starts, slices;
    /* Without replacement an epoch's order is a race, in which each row's time is exponential with its weight
     * as the rate. */
    fl_epoch_tables *races;
    runner *runners;
} weighted;

static void run_race(const void *state, int64_t epoch, int64_t *rows);

static fl_status prepare_races(weighted *self, fl_arena *arena, fl_error *err)
{
    self->runners = fl_arena_new(arena, (size_t)self->last + 1, sizeof *self->runners);
    self->races = fl_epoch_tables_create(self->sampler.count, run_race, self, arena);
    return self->runners && self->races ? FL_OK : fl_fail_memory(err);
}

/* Their count is a power of two, so a draw and its slice's bounds are rounded alike. */
static fl_status prepare_slices(weighted *self, fl_arena *arena, fl_error *err)
{
    for (self->slices = 1; self->slices < self->last / ROWS_PER_SLICE;)
        self->slices *= 2;
    self->slice_starts = fl_arena_new(arena, (size_t)self->slices + 1, sizeof *self->slice_starts);
    if (!self->slice_starts)
        return fl_fail_memory(err);
    for (int slice = 0, row = 0; slice <= self->slices; slice++) {
        double point = (double)slice / self->slices * self->totals[self->last];
        while (row < self->last && self->totals[row] <= point)
            row++;
        self->slice_starts[slice] = row;
    }
    return FL_OK;
}

static fl_status weighted_bind(const void **state, fl_source *inner, fl_environment *environment,
                               fl_error *err)
{
    const weighted_params *p = *state;
    fl_status status;
    weighted *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    if (p->weights.count > self->sampler.rows)
        return fl_fail(err, FL_ERR_JOB, "there are %d weights for %" PRId64 " rows; give one for each row",
                       p->weights.count, self->sampler.rows);
    if (p->weights.count < self->sampler.rows && p->weights.count == inner->class_count)
        return fl_fail(err, FL_ERR_JOB,
                       "there is a weight for each of the %d classes, so only the first %d of %" PRId64
                       " rows would be drawn; give each row its class's weight",
                       p->weights.count, p->weights.count, self->sampler.rows);
    if (p->weights.count < self->sampler.rows)
        fl_warn(environment,
                "weighted_random_sampler has %d weights for %" PRId64 " rows, so the rest are never drawn; "
                "it takes one weight for each row, not for each class",
                p->weights.count, self->sampler.rows);
    self->totals = fl_arena_new(&environment->arena, (size_t)p->weights.count, sizeof *self->totals);
    if (!self->totals)
        return fl_fail_memory(err);
    int64_t drawable = 0;
    for (int i = 0; i < p->weights.count; i++) {
        self->totals[i] = (i > 0 ? self->totals[i - 1] : 0) + p->weights.values[i];
        drawable += p->weights.values[i] > 0;
        self->last = p->weights.values[i] > 0 ? i : self->last;
    }
    if (drawable == 0)
        return fl_fail(err, FL_ERR_JOB, "every weight is 0, so nothing can be drawn");
    fl_sampler_limit(&self->sampler, p->replacement ? self->sampler.rows : drawable, p->num_samples);
    return (p->replacement ? prepare_slices : prepare_races)(self, &environment->arena, err);
}

static int64_t draw(const weighted *self, fl_place position)
{
    fl_random random = fl_sampler_random(&self->sampler, position);
    double share = fl_random_unit(&random), point = share * self->totals[self->last];
    const int *slice = &self->slice_starts[(int)(share * self->slices)];
    int low = slice[0], high = slice[1];
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (self->totals[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int by_time(const void *first, const void *second)
{
    const runner *a = first, *b = second;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->row > b->row) - (a->row < b->row);
}

/* Times are kept as logarithms, which no weight can overflow. */
static void run_race(const void *state, int64_t epoch, int64_t *rows)
{
    const weighted *self = state;
    runner *runners = self->runners;
    const double *weights = ((const weighted_params *)self->sampler.params)->weights.values;
    for (int64_t row = 0; row <= self->last; row++) {
        fl_random random = fl_sampler_random(&self->sampler, (fl_place){ epoch, row });
        double wait = -fl_log(FL_MAX(fl_random_unit(&random), 0x1p-54));
        runners[row] = (runner){ weights[row] > 0 ? fl_log(wait) - fl_log(weights[row]) : INFINITY, row };
    }
    qsort(runners, (size_t)self->last + 1, sizeof *runners, by_time);
    for (int64_t i = 0; i < self->sampler.count; i++)
        rows[i] = runners[i].row;
}

static fl_place weighted_locate(const void *state, int64_t rows, fl_place position)
{
    const weighted *self = state;
    return self->races ? fl_epoch_tables_locate(self->races, position)
                       : (fl_place){ position.epoch, draw(self, position) };
}

const fl_def fl_stage_weighted_random_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "weighted_random_sampler",
    .summary = "Draw rows with chances in proportion to their weights, and never more than the source has.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(FLOATS, weighted_params, weights, .required = true, .max = 1e300, .min_count = 1,
                     .help = "One for each row. They need not sum to 1."),
            FL_PARAM_NUM_SAMPLES(weighted_params),
            FL_PARAM(BOOL, weighted_params, replacement, .preset = "true",
                     .help = "Let a row be drawn more than once."),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = weighted_bind, .locate = weighted_locate,
                                .varies = true, .scatters = true, .repeats_rows = true },
};
