/* The types that a batch's columns will have. */
#include <inttypes.h>
#include <string.h>

#include "pipeline/batching/buckets.h"
#include "pipeline/batching/stacking.h"

fl_type fl_stacked_type(const fl_type *row, int64_t count)
{
    fl_type stacked = *row;
    if (row->rank != FL_ANY_RANK) {
        stacked.shape[0] = count;
        memcpy(stacked.shape + 1, row->shape, sizeof row->shape - sizeof *row->shape);
        stacked.rank++;
    }
    return stacked;
}

static fl_status check_rank(const fl_batcher *batcher, int slot, const fl_type *type, fl_status refusal,
                            fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    const char *name = batcher->row.columns[slot].name;
    if (stacking->kind == FL_STACK_RAGGED && type->rank == 0)
        return fl_fail(err, refusal, "column '%s' is a scalar, so it cannot be ragged", name);
    if (stacking->kind != FL_STACK_RAGGED && type->rank == FL_MAX_RANK)
        return fl_fail(err, refusal, "batching column '%s' would pass the limit of %d dimensions", name,
                       FL_MAX_RANK);
    if (stacking->shape.count > 0 && type->rank != FL_ANY_RANK && type->rank != stacking->shape.count)
        return fl_fail(err, refusal, "column '%s' is %s, so its shape in pad_info needs %d sizes, not %d",
                       name, fl_type_text(type).text, type->rank, stacking->shape.count);
    return FL_OK;
}

static int64_t fixed_size(const fl_stacking *stacking, int axis)
{
    return axis < stacking->shape.count ? stacking->shape.values[axis] : FL_ANY_SIZE;
}

/* A size that the schema knows, such as an image's channels, is rounded only if pad_info says -1 for it. */
static bool is_rounded(const fl_batcher *batcher, int slot, int axis)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    const fl_type *type = &batcher->row.columns[slot].type;
    return stacking->rounds &&
           (stacking->shape.count > 0 || type->rank == FL_ANY_RANK || type->shape[axis] == FL_ANY_SIZE);
}

fl_status fl_foresee_column(const fl_batcher *batcher, int slot, int64_t count, fl_type *out, fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    fl_type row = batcher->row.columns[slot].type;
    fl_status status = check_rank(batcher, slot, &row, FL_ERR_JOB, err);
    if (status != FL_OK)
        return status;
    for (int axis = 0; axis < stacking->shape.count; axis++) {
        int64_t size = fixed_size(stacking, axis),
                own = row.rank == FL_ANY_RANK ? FL_ANY_SIZE : row.shape[axis];
        if (size != FL_ANY_SIZE && own > size)
            return fl_fail(err, FL_ERR_JOB, "column '%s' is %s, which is larger than its shape in pad_info",
                           batcher->row.columns[slot].name, fl_type_text(&row).text);
        row.shape[axis] = size != FL_ANY_SIZE || stacking->rounds ? size : own;
    }
    if (stacking->shape.count > 0)
        row.rank = stacking->shape.count;
    *out = stacking->kind == FL_STACK_RAGGED ? row : fl_stacked_type(&row, count);
    if (stacking->kind == FL_STACK_RAGGED)
        out->shape[0] = FL_ANY_SIZE;
    return FL_OK;
}

static fl_status refuse_mismatch(const fl_batcher *batcher, const fl_row *first, const fl_row *other,
                                 int slot, fl_error *err)
{
    char first_name[sizeof err->message / 3], other_name[sizeof first_name];
    fl_row_describe(first, first_name, sizeof first_name);
    fl_row_describe(other, other_name, sizeof other_name);
    const fl_type *type = &first->columns[slot].type, *other_type = &other->columns[slot].type;
    const char *fix = "use padded_batch, or list the column under `ragged`";
    if (type->dtype != other_type->dtype || type->rank != other_type->rank ||
        batcher->stacking[slot].kind != FL_STACK_EQUAL)
        fix = "make the rows agree first";
    else if (type->rank == 1 && type->dtype == FL_U8)
        fix = "if these are encoded images, add decode and a resize to [height, width] before batch; "
              "otherwise use padded_batch";
    else if (type->rank == 3)
        fix = "add a resize to [height, width], or a crop, before batch";
    return fl_fail(err, FL_ERR_DATA, "column '%s' is %s in %s but %s in %s; %s",
                   batcher->row.columns[slot].name, fl_type_text(type).text, first_name,
                   fl_type_text(other_type).text, other_name, fix);
}

/* Makes `common` hold one more row; false if it cannot. A ragged column's first size is the total. */
static bool widen(fl_type *common, const fl_type *type, fl_stacking_kind kind)
{
    bool fits = type->dtype == common->dtype && type->rank == common->rank;
    for (int axis = 0; fits && axis < type->rank; axis++) {
        if (kind == FL_STACK_PADDED)
            common->shape[axis] = FL_MAX(common->shape[axis], type->shape[axis]);
        else if (kind == FL_STACK_RAGGED && axis == 0)
            common->shape[0] += type->shape[0];
        else
            fits = type->shape[axis] == common->shape[axis];
    }
    common->item_size = FL_MAX(common->item_size, type->item_size);
    return fits;
}

/* `boundary_size` is FL_ANY_SIZE unless rows are padded to their bucket's boundary. */
static fl_status pad_sizes(const fl_batcher *batcher, int slot, const fl_row *rows, int64_t boundary_size,
                           fl_type *common, fl_error *err)
{
    for (int axis = 0; axis < common->rank; axis++) {
        int64_t size = fixed_size(&batcher->stacking[slot], axis), largest = common->shape[axis];
        if (size == FL_ANY_SIZE && is_rounded(batcher, slot, axis))
            size = fl_divide_up(boundary_size == FL_ANY_SIZE ? largest : boundary_size, batcher->multiple) *
                   batcher->multiple;
        if (size != FL_ANY_SIZE && size < largest) {
            while (rows->columns[slot].type.shape[axis] <= size)
                rows++;
            fl_error_set(err,
                         "column '%s' is %s, which is longer than the %" PRId64
                         " that it is padded to; raise that, or slice the column first",
                         batcher->row.columns[slot].name, fl_type_text(&rows->columns[slot].type).text, size);
            fl_row_blame(rows, err);
            return FL_ERR_DATA;
        }
        common->shape[axis] = FL_MAX(size, largest);
    }
    return FL_OK;
}

static fl_status measure_column(const fl_batcher *batcher, int slot, const fl_row *rows, int64_t count,
                                int64_t boundary_size, fl_tensor *columns, fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    fl_type common = rows->columns[slot].type;
    fl_status status = check_rank(batcher, slot, &common, FL_ERR_DATA, err);
    for (int64_t i = 1; i < count && status == FL_OK; i++)
        if (!widen(&common, &rows[i].columns[slot].type, stacking->kind))
            status = refuse_mismatch(batcher, rows, &rows[i], slot, err);
    if (status == FL_OK && stacking->kind == FL_STACK_PADDED)
        status = pad_sizes(batcher, slot, rows, boundary_size, &common, err);
    if (status != FL_OK)
        return status;
    columns[slot] =
        (fl_tensor){ .type = stacking->kind == FL_STACK_RAGGED ? common : fl_stacked_type(&common, count) };
    if (stacking->kind == FL_STACK_RAGGED)
        columns[stacking->offsets] = (fl_tensor){ .type = { FL_I64, 1, { count + 1 } } };
    return FL_OK;
}

fl_status fl_measure_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns,
                          fl_error *err)
{
    int64_t boundary_size = FL_ANY_SIZE;
    fl_status status = FL_OK;
    if (batcher->buckets && batcher->buckets->pad_to_boundary)
        status = fl_bucket_longest(batcher->buckets, rows, &boundary_size, err);
    for (int slot = 0; slot < batcher->row.count && status == FL_OK; slot++)
        status = measure_column(batcher, slot, rows, count, boundary_size, columns, err);
    if (status != FL_OK)
        fl_node_blame(batcher->node, err);
    return status;
}
