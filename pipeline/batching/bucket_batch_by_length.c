#include <inttypes.h>

#include "pipeline/batching/buckets.h"
#include "pipeline/batching/options.h"

typedef struct bucket_params {
    fl_texts column_names;
    fl_ints bucket_boundaries, bucket_batch_sizes;
    fl_nodes pad_info;
    int64_t pad_to_multiple_of;
    bool pad_to_bucket_boundary, drop_remainder;
} bucket_params;

static fl_status check_buckets(const fl_buckets *buckets, const fl_column *column, fl_error *err)
{
    const fl_ints *boundaries = &buckets->boundaries;
    if (buckets->sizes.count != boundaries->count + 1)
        return fl_fail(err, FL_ERR_JOB, "%d boundaries make %d buckets, but bucket_batch_sizes has %d sizes",
                       boundaries->count, boundaries->count + 1, buckets->sizes.count);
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

static fl_status sort_row(const void *batcher, fl_bundler *bundler, fl_context *context)
{
    const fl_buckets *buckets = ((const fl_batcher *)batcher)->buckets;
    int bucket = fl_bucket_of(buckets, bundler->row);
    if (fl_bundler_add(bundler, bucket, (fl_row_span){ 0 }) == buckets->sizes.values[bucket])
        fl_bundler_close(bundler, bucket);
    return FL_OK;
}

static fl_status bucket_batch(const void *params, fl_regrouping *how, fl_error *err)
{
    const bucket_params *p = params;
    fl_buckets *buckets = fl_arena_new(&how->environment->arena, 1, sizeof *buckets);
    fl_batcher *batcher = fl_batcher_create(&how->in, &how->environment->arena);
    if (!buckets || !batcher)
        return fl_fail_memory(err);
    *buckets = (fl_buckets){ { 0 }, p->bucket_boundaries, p->bucket_batch_sizes, p->pad_to_bucket_boundary };
    how->decide = sort_row;
    how->open_bundles = buckets->sizes.count;
    how->drop_remainder = p->drop_remainder;
    how->is_uneven = true;
    for (int i = 0; i < buckets->sizes.count; i++)
        how->size = FL_MAX(how->size, buckets->sizes.values[i]);
    batcher->buckets = buckets;
    batcher->multiple = p->pad_to_multiple_of;
    int slot;
    fl_status status = fl_schema_find(&batcher->row, p->column_names.values[0], &slot, err);
    if (status != FL_OK)
        return status;
    buckets->group = fl_schema_firm_group(&batcher->row, slot);
    status = check_buckets(buckets, &batcher->row.columns[slot], err);
    if (status == FL_OK)
        status = fl_batcher_set_padding(batcher, p->pad_info, err);
    return status == FL_OK ? fl_batcher_bind(batcher, how, err) : status;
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
