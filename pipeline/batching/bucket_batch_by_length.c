#include <inttypes.h>

#include "model/source.h"
#include "pipeline/batching/batcher.h"

typedef struct bucket_params {
    fl_texts column_names;
    fl_ints bucket_boundaries, bucket_batch_sizes;
    fl_nodes pad_info;
    int64_t pad_to_multiple_of;
    bool pad_to_bucket_boundary, drop_remainder;
} bucket_params;

typedef struct buckets {
    fl_batcher batcher;
    fl_ints boundaries, sizes;
    fl_group group; /* The column that gives a row's length. */
} buckets;

static fl_status check_buckets(const buckets *self, const fl_column *column, fl_error *err)
{
    const fl_ints *boundaries = &self->boundaries;
    if (self->sizes.count != boundaries->count + 1)
        return fl_fail(err, FL_ERR_JOB, "%d boundaries make %d buckets, but bucket_batch_sizes has %d sizes",
                       boundaries->count, boundaries->count + 1, self->sizes.count);
    for (int i = 1; i < boundaries->count; i++)
        if (boundaries->values[i] <= boundaries->values[i - 1])
            return fl_fail(err, FL_ERR_JOB, "bucket_boundaries must rise, but %" PRId64 " follows %" PRId64,
                           boundaries->values[i], boundaries->values[i - 1]);
    if (column->type.rank == 0 && !fl_dtype_is_integer(column->type.dtype))
        return fl_fail(err, FL_ERR_JOB,
                       "column '%s' is %s, which has no length; name a list, or a whole number", column->name,
                       fl_type_text(&column->type).text);
    return FL_OK;
}

static int bucket_of(const buckets *self, const fl_row *row)
{
    const fl_tensor *tensor = &row->columns[self->group.values];
    int64_t length =
        tensor->type.rank > 0 ? fl_group_count(&self->group, row->columns, self->group.depth) : 0;
    if (tensor->type.rank == 0 && !fl_dtype_is_padded(tensor->type.dtype))
        fl_cast(&length, FL_I64, tensor->data, tensor->type.dtype, 1);
    int bucket = 0;
    while (bucket < self->boundaries.count && length >= self->boundaries.values[bucket])
        bucket++;
    return bucket;
}

static fl_status sort_row(const void *state, fl_bundler *bundler, fl_context *context)
{
    const buckets *self = state;
    const char *name = self->batcher.row.columns[self->group.values].name;
    if (fl_refuse_opaque(name, &bundler->row->columns[self->group.values].type, &context->error) != FL_OK)
        return FL_ERR_JOB;
    int bucket = bucket_of(self, bundler->row);
    if (fl_bundler_add(bundler, bucket, (fl_row_span){ 0 }) == self->sizes.values[bucket])
        fl_bundler_close(bundler, bucket);
    return FL_OK;
}

static fl_status measure_to_boundary(const void *state, const fl_bundle *bundle, fl_tensor *out,
                                     fl_error *err)
{
    const buckets *self = state;
    int bucket = bucket_of(self, bundle->rows);
    if (bucket < self->boundaries.count)
        return fl_measure_rows(&self->batcher, bundle->rows, bundle->count,
                               self->boundaries.values[bucket] - 1, out, err);
    fl_error_set(err,
                 "its length is not below the last boundary, %" PRId64
                 "; add a boundary, or filter or slice long rows",
                 self->boundaries.values[bucket - 1]);
    fl_row_blame(bundle->rows, err);
    return FL_ERR_DATA;
}

static fl_status bucket_batch(const void *params, fl_regrouping *how, fl_error *err)
{
    const bucket_params *p = params;
    fl_arena *arena = &how->environment->arena;
    buckets *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (buckets){ .boundaries = p->bucket_boundaries, .sizes = p->bucket_batch_sizes };
    how->decide = sort_row;
    how->open_bundles = self->sizes.count;
    how->drop_remainder = p->drop_remainder;
    how->is_uneven = true;
    for (int i = 0; i < self->sizes.count; i++)
        how->size = FL_MAX(how->size, self->sizes.values[i]);
    fl_status status = fl_batcher_init(&self->batcher, &how->in, (fl_texts){ 0 }, arena, err);
    self->batcher.multiple = p->pad_to_multiple_of;
    self->batcher.pads_all = true; /* As in MindSpore. */
    self->batcher.has_open_size = p->pad_to_bucket_boundary;
    int slot;
    if (status == FL_OK)
        status = fl_schema_find(&how->in, p->column_names.values[0], &slot, err);
    if (status != FL_OK)
        return status;
    self->group = fl_schema_firm_group(&how->in, slot);
    status = check_buckets(self, &how->in.columns[slot], err);
    if (status == FL_OK)
        status = fl_batcher_set_padding(&self->batcher, p->pad_info, err);
    if (status == FL_OK)
        status = fl_batcher_bind(&self->batcher, how, err);
    if (p->pad_to_bucket_boundary)
        how->measure = measure_to_boundary;
    return status;
}

const fl_def fl_stage_bucket_batch_by_length = {
    .role = FL_ROLE_REGROUP,
    .name = "bucket_batch_by_length",
    .summary = "Batch rows of similar length together, padded. A batch leaves as soon as its bucket is full.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, bucket_params, column_names, .required = true, .min_count = 1, .max_count = 1,
                     .help = "The column whose first dimension or outermost list is a row's length. A scalar "
                             "is the length itself."),
            FL_PARAM(
                INTS, bucket_params, bucket_boundaries, .required = true, .min = 1, .max = INT32_MAX,
                .min_count = 1, .max_count = 1024,
                .help =
                    "Rising. Each bucket holds the lengths below its boundary, and one more holds the rest."),
            FL_PARAM(INTS, bucket_params, bucket_batch_sizes, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "Rows in a batch, for each bucket."),
            FL_PARAM_PAD_INFO(bucket_params),
            FL_PARAM(
                BOOL, bucket_params, pad_to_bucket_boundary, .preset = "false",
                .help =
                    "Pad open sizes to the boundary less one. A row in the last bucket is then an error."),
            FL_PARAM_DROP_REMAINDER(bucket_params),
            FL_PARAM_PAD_MULTIPLE(bucket_params),
            { 0 },
        },
    .may_read_in_sequence = true,
    .regroup = bucket_batch,
};
