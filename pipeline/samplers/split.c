#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pipeline/samplers/distinct.h"
#include "pipeline/samplers/sampler.h"

typedef struct split_params {
    fl_floats sizes;
    int64_t part, seed, rows;
    bool randomize;
    const char *by;
} split_params;

typedef struct split {
    fl_sampler sampler;
    int64_t start;
} split;

/* As in MindSpore, rows that rounding leaves over go to the first part, and rows it lacks come from the first
 * that can spare them. */
static fl_status count_parts(fl_floats sizes, int64_t rows, int64_t *counts, fl_error *err)
{
    double sum = 0;
    bool all_whole = true;
    for (int i = 0; i < sizes.count; i++) {
        sum += sizes.values[i];
        all_whole &= sizes.values[i] == floor(sizes.values[i]);
    }
    bool are_counts = all_whole && sum == (double)rows;
    if (!are_counts && fabs(sum - 1) > 1e-5)
        return fl_fail(err, FL_ERR_JOB,
                       "sizes sum to %.16g; give fractions that sum to 1, or counts that sum to the %" PRId64
                       " rows",
                       sum, rows);
    int64_t left_over = rows;
    for (int i = 0; i < sizes.count; i++) {
        counts[i] = (int64_t)nearbyint(sizes.values[i] * (are_counts ? 1 : (double)rows));
        left_over -= counts[i];
        if (counts[i] == 0)
            return fl_fail(err, FL_ERR_JOB, "part %d of %" PRId64 " rows would be empty; raise its size", i,
                           rows);
    }
    for (int i = 0; i < sizes.count && left_over != 0; i++) {
        if (counts[i] + left_over > 0) {
            counts[i] += left_over;
            left_over = 0;
        }
    }
    return left_over == 0 ? FL_OK
                          : fl_fail(err, FL_ERR_JOB, "%" PRId64 " rows are too few for these sizes", rows);
}

static double sum_of(fl_floats sizes, int64_t count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += sizes.values[i];
    return sum;
}

static fl_status check_by_value(const split_params *p, fl_error *err)
{
    if (fabs(sum_of(p->sizes, p->sizes.count) - 1) > 1e-5)
        return fl_fail(err, FL_ERR_JOB,
                       "with `by` the parts cannot have exact sizes; give fractions that sum to 1");
    if (!p->randomize)
        return fl_fail(err, FL_ERR_JOB, "`by` deals the values out at random; remove `randomize: false`");
    return FL_OK;
}

/* It goes by the value alone, so a column may change its width or its kind of number and move no row. */
static uint64_t hash_of(const fl_tensor *value)
{
    fl_hash hash = { 0 };
    const fl_type *type = &value->type;
    if (type->dtype == FL_U8 && type->rank > 0) {
        fl_hash_bytes(&hash, value->data, value->size);
        return hash.low;
    }
    size_t width = fl_type_item_size(type);
    for (size_t at = 0; at < value->size; at += width) {
        const char *element = (const char *)value->data + at;
        if (type->dtype == FL_STRING) {
            fl_hash_bytes(&hash, element, strnlen(element, width));
            continue;
        }
        double real;
        int64_t whole;
        fl_cast(&real, FL_F64, element, type->dtype, 1);
        fl_cast(&whole, FL_I64, element, type->dtype, 1);
        if (fl_dtype_is_float(type->dtype) && (double)whole != real)
            memcpy(&whole, &real, sizeof whole);
        fl_hash_number(&hash, whole);
    }
    return hash.low;
}

static bool split_keeps(const void *params, const fl_tensor *value)
{
    const split_params *p = params;
    double point = fl_random_unit(&(fl_random){ fl_key((uint64_t)p->seed, hash_of(value)) });
    return point >= sum_of(p->sizes, p->part) &&
           (p->part == p->sizes.count - 1 || point < sum_of(p->sizes, p->part + 1));
}

static const char *split_column(const void *params)
{
    return ((const split_params *)params)->by;
}

static int64_t split_seed(const void *params)
{
    const split_params *p = params;
    return p->randomize ? p->seed : 0;
}

static fl_status choose_part(split *self, fl_arena *arena, fl_error *err)
{
    const split_params *p = self->sampler.params;
    int64_t *counts = fl_arena_new(arena, (size_t)p->sizes.count, sizeof *counts);
    fl_status status = counts ? count_parts(p->sizes, self->sampler.rows, counts, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    for (int i = 0; i < p->part; i++)
        self->start += counts[i];
    self->sampler.count = counts[p->part];
    return FL_OK;
}

static fl_status bind_in_sequence(const void **state, fl_arena *arena, fl_error *err)
{
    const split_params *p = *state;
    if (p->by)
        return fl_fail(err, FL_ERR_JOB, "`by` needs rows by number, and these come in sequence; use filter");
    if (p->rows == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "it needs rows by number, and these come in sequence; move it before the stage that "
                       "reads so, or give their count as `rows`");
    split *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->sampler = (fl_sampler){ .params = p, .rows = p->rows };
    *state = self;
    return choose_part(self, arena, err);
}

static fl_status split_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    const split_params *p = *state;
    if (p->part >= p->sizes.count)
        return fl_fail(err, FL_ERR_JOB, "part counts from 0 and must be below %d, got %" PRId64,
                       p->sizes.count, p->part);
    if (!inner)
        return bind_in_sequence(state, &environment->arena, err);
    if (p->by)
        return check_by_value(p, err);
    if (inner->has_gaps)
        return fl_fail(err, FL_ERR_JOB,
                       "its input leaves rows out, so the parts would have other sizes; split first and "
                       "filter each part");
    if (inner->varies)
        return fl_fail(err, FL_ERR_JOB,
                       "its input changes with the epoch, so the parts would leak into each other; move it "
                       "to the start of the stages");
    fl_status status;
    split *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    if (inner->may_repeat && (status = fl_check_distinct(inner, self->sampler.rows, err)) != FL_OK)
        return status;
    return choose_part(self, &environment->arena, err);
}

static fl_place split_locate(const void *state, int64_t rows, fl_place position)
{
    const split *self = state;
    const split_params *p = self->sampler.params;
    position.index += self->start;
    if (p->randomize)
        position.index = fl_permute(fl_key((uint64_t)p->seed, 0), rows, position.index);
    return position;
}

/* It holds what came with the other parts' items. */
typedef struct split_cursor {
    fl_cursor cursor;
    int64_t seen;
} split_cursor;

static void split_restore(fl_cursor *cursor, fl_resume *resume)
{
    ((split_cursor *)cursor)->seen = resume->progress.counts[cursor->depth];
}

static bool is_in_part(const split *self, int64_t index)
{
    const split_params *p = self->sampler.params;
    int64_t place = p->randomize ? fl_permute(fl_key((uint64_t)p->seed, 0), p->rows, index) : index;
    return place >= self->start && place < self->start + self->sampler.count;
}

static bool split_next(fl_cursor *cursor, fl_item *item)
{
    split_cursor *self = (split_cursor *)cursor;
    const split *chosen = cursor->state;
    while (fl_cursor_next(cursor->inner, item)) {
        fl_item_absorb(item, &cursor->held);
        if (item->status == FL_END) {
            self->seen = 0;
            cursor->epoch++;
            return true;
        }
        item->after.counts[cursor->depth] = ++self->seen;
        if (item->status == FL_OK && self->seen > chosen->sampler.rows) {
            fl_error error;
            fl_item_fail(item,
                         fl_fail(&error, FL_ERR_JOB,
                                 "split: there are more rows than the %" PRId64
                                 " that were counted; every epoch must give the same ones",
                                 chosen->sampler.rows),
                         &error);
        }
        if (item->status < 0 || (self->seen <= chosen->sampler.rows && is_in_part(chosen, self->seen - 1)))
            return true;
        cursor->held = *item;
    }
    return false;
}

const fl_def fl_stage_split = {
    .role = FL_ROLE_ORDER,
    .name = "split",
    .summary = "Divide the source's rows into parts, such as training and validation, and keep one. The "
               "parts are the same in every epoch.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(FLOATS, split_params, sizes, .required = true, .max = 1e18, .min_count = 1,
                     .help = "Fractions that sum to 1, or counts that sum to the rows."),
            FL_PARAM(INT, split_params, part, .required = true, .max = INT32_MAX,
                     .help = "The one to keep, from 0."),
            FL_PARAM(BOOL, split_params, randomize, .preset = "true",
                     .help = "Deal the rows out at random, and not in runs."),
            FL_PARAM(
                INT, split_params, seed, .preset = "0",
                .help =
                    "Decides the parts. It is not the job's seed, so jobs with different seeds still agree."),
            FL_PARAM(TEXT, split_params, by, .is_addition = true,
                     .help = "A column whose value chooses each row's part, by a hash. Rows with one value "
                             "stay together, and new rows move no old one."),
            FL_PARAM(INT, split_params, rows, .preset = "0", .max = 1e18, .is_addition = true,
                     .help = "How many rows an epoch has, if they come in sequence. Each part then reads "
                             "them all, and keeps their order."),
            { 0 },
        },
    .order =
        &(const fl_order){ FL_SAMPLER_ORDER, .bind = split_bind, .locate = split_locate, .scatters = true,
                           .in_sequence =
                               &(const fl_cursor_kind){ sizeof(split_cursor), split_next, split_restore },
                           .partition = &(const fl_partition){ split_seed, split_column, split_keeps } },
};
