#include "pipeline/batching/buckets.h"

#include <inttypes.h>

#include "model/source.h"

int fl_bucket_of(const fl_buckets *buckets, const fl_row *row)
{
    const fl_group *group = &buckets->group;
    const fl_tensor *tensor = &row->columns[group->values];
    int64_t length = tensor->type.rank > 0 ? fl_group_count(group, row->columns, group->depth) : 0;
    if (tensor->type.rank == 0 && tensor->type.dtype != FL_STRING)
        fl_cast(&length, FL_I64, tensor->data, tensor->type.dtype, 1);
    int bucket = 0;
    while (bucket < buckets->boundaries.count && length >= buckets->boundaries.values[bucket])
        bucket++;
    return bucket;
}

fl_status fl_bucket_longest(const fl_buckets *buckets, const fl_row *row, int64_t *length, fl_error *err)
{
    int bucket = fl_bucket_of(buckets, row);
    if (bucket < buckets->boundaries.count) {
        *length = buckets->boundaries.values[bucket] - 1;
        return FL_OK;
    }
    fl_error_set(err,
                 "its length is not below the last boundary, %" PRId64
                 "; add a boundary, or filter or slice long rows",
                 buckets->boundaries.values[bucket - 1]);
    fl_row_blame(row, err);
    return FL_ERR_DATA;
}
