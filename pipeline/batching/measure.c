/* The types that a batch's columns will have. */
#include <inttypes.h>
#include <string.h>

#include "model/source.h"
#include "pipeline/batching/batcher.h"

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

static bool is_joined(const fl_stacking *stacking)
{
    return stacking->kind == FL_STACK_RAGGED || stacking->kind == FL_STACK_OFFSETS;
}

static fl_status check_rank(const fl_batcher *batcher, int slot, const fl_type *type, fl_status refusal,
                            fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    const char *name = batcher->row.columns[slot].name;
    if (stacking->kind == FL_STACK_RAGGED && type->rank == 0)
        return fl_fail(err, refusal, "column '%s' is a scalar, so it cannot be ragged", name);
    if (!is_joined(stacking) && type->rank == FL_MAX_RANK)
        return fl_fail(err, refusal, "batching column '%s' would pass the limit of %d dimensions", name,
                       FL_MAX_RANK);
    if (stacking->text && type->dtype != FL_STRING && type->dtype != FL_ANY_DTYPE)
        return fl_fail(err, FL_ERR_JOB, "column '%s' is %s, so it cannot be padded with text", name,
                       fl_type_text(type).text);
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

/* What can be said of one column in a batch of `count` rows, which may be FL_ANY_SIZE. */
static fl_status foresee_column(const fl_batcher *batcher, int slot, int64_t count, fl_type *out,
                                fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    fl_type row = fl_stacking_part(stacking, &(fl_tensor){ batcher->row.columns[slot].type }).type;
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
    if (stacking->text)
        row.item_size = 0;
    *out = is_joined(stacking) ? row : fl_stacked_type(&row, count);
    if (is_joined(stacking))
        out->shape[0] = FL_ANY_SIZE;
    return FL_OK;
}

/* A nested column is ragged whatever the stage says. */
static void find_groups(fl_batcher *batcher)
{
    for (int slot = 0; slot < batcher->row.count; slot++) {
        const fl_group group = fl_schema_firm_group(&batcher->row, slot);
        if (group.depth > 0)
            batcher->stacking[slot] = (fl_stacking){ FL_STACK_RAGGED };
        for (int level = 0; level < group.depth; level++)
            batcher->stacking[group.offsets[level]].kind = FL_STACK_OFFSETS;
        batcher->stacking[slot].group = group;
    }
}

fl_status fl_foresee_batch(fl_batcher *batcher, fl_arena *arena, fl_schema *out, fl_error *err)
{
    const fl_schema *row = &batcher->row;
    *out = (fl_schema){ row->count, fl_arena_new(arena, (size_t)row->count, sizeof(fl_column)),
                        row->batch_rank + 1 };
    fl_status status = out->columns ? FL_OK : fl_fail_memory(err);
    int64_t count = batcher->count;
    find_groups(batcher);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        fl_column *column = &out->columns[slot];
        *column = row->columns[slot];
        if (column->is_detachable) /* Of an earlier batch, and stacked as any other column is. */
            column->role = FL_COLUMN_VALUES;
        status = foresee_column(batcher, slot, count, &column->type, err);
        batcher->reshapes |= batcher->stacking[slot].kind != FL_STACK_EQUAL;
    }
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        fl_stacking *stacking = &batcher->stacking[slot];
        if (stacking->kind != FL_STACK_RAGGED)
            continue;
        stacking->offsets = out->count;
        status = fl_schema_add_offsets(out, arena, slot, count, err);
        if (status == FL_OK)
            out->columns[stacking->offsets].is_detachable = stacking->group.depth == 0;
    }
    return status;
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
                   fl_type_text(other_type).text, other_name, fl_advice(fix).message);
}

/* Makes `common` hold one more row; false if it cannot. A joined column's first size is the total. */
static bool widen(fl_type *common, const fl_type *type, fl_stacking_kind kind)
{
    bool fits = type->dtype == common->dtype && type->rank == common->rank;
    for (int axis = 0; fits && axis < type->rank; axis++) {
        if (kind == FL_STACK_PADDED)
            common->shape[axis] = FL_MAX(common->shape[axis], type->shape[axis]);
        else if (kind != FL_STACK_EQUAL && axis == 0)
            common->shape[0] += type->shape[0] - (kind == FL_STACK_OFFSETS); /* They share the leading 0. */
        else
            fits = type->shape[axis] == common->shape[axis];
    }
    common->item_size = FL_MAX(common->item_size, type->item_size);
    return fits;
}

static fl_status pad_sizes(const fl_batcher *batcher, int slot, const fl_row *rows, int64_t open_size,
                           fl_type *common, fl_error *err)
{
    for (int axis = 0; axis < common->rank; axis++) {
        int64_t size = fixed_size(&batcher->stacking[slot], axis), largest = common->shape[axis];
        if (size == FL_ANY_SIZE && is_rounded(batcher, slot, axis))
            size = fl_divide_up(open_size == FL_ANY_SIZE ? largest : open_size, batcher->multiple) *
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

/* An empty null or list has no shape of its own, and takes the other rows'. The null is then zeros. */
static bool fits_any(const fl_stacking *stacking, const fl_row *row)
{
    const fl_tensor *values = &row->columns[stacking->group.values];
    if (values->size > 0 || values->type.dtype == FL_STRING)
        return false;
    if (stacking->kind == FL_STACK_PADDED) /* NumPy gives this type to an empty list. */
        return values->type.rank == 1 && values->type.dtype == FL_F64;
    return stacking->kind == FL_STACK_RAGGED
               ? values->type.rank > 0 && values->type.shape[0] == 0
               : stacking->kind == FL_STACK_EQUAL && fl_group_is_null(&stacking->group, row->columns);
}

/* An empty list of objects cannot be told from one of numbers. Among objects it is one of no bytes. */
static const fl_row *first_object(const fl_row *rows, int64_t count, int slot)
{
    for (const fl_row *row = rows; row < rows + count; row++)
        if (row->columns[slot].type.dtype == FL_OPAQUE || row->columns[slot].size > 0)
            return row->columns[slot].type.dtype == FL_OPAQUE ? row : NULL;
    return NULL;
}

static fl_status measure_column(const fl_batcher *batcher, int slot, const fl_row *rows, int64_t count,
                                int64_t open_size, fl_tensor *columns, fl_error *err)
{
    const fl_stacking *stacking = &batcher->stacking[slot];
    const fl_row *first = rows, *end = rows + count;
    const fl_row *object = first_object(rows, count, slot);
    first = object ? object : first;
    while (first + 1 < end && fits_any(stacking, first))
        first++;
    fl_type common = fl_stacking_part(stacking, &first->columns[slot]).type;
    fl_status status = check_rank(batcher, slot, &common, FL_ERR_DATA, err);
    for (const fl_row *row = first + 1; row < end && status == FL_OK; row++) {
        const fl_tensor part = fl_stacking_part(stacking, &row->columns[slot]);
        if (!fits_any(stacking, row) && !(object && part.size == 0) &&
            !widen(&common, &part.type, stacking->kind))
            status = refuse_mismatch(batcher, first, row, slot, err);
    }
    if (status == FL_OK && stacking->kind == FL_STACK_PADDED)
        status = pad_sizes(batcher, slot, first, open_size, &common, err);
    if (status != FL_OK)
        return status;
    if (stacking->text)
        common.item_size = FL_MAX(common.item_size, strlen(stacking->text));
    columns[slot] = (fl_tensor){ .type = is_joined(stacking) ? common : fl_stacked_type(&common, count) };
    if (stacking->kind == FL_STACK_RAGGED)
        columns[stacking->offsets] = (fl_tensor){ .type = { FL_I64, 1, { count + 1 } } };
    return FL_OK;
}

fl_status fl_measure_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, int64_t open_size,
                          fl_tensor *columns, fl_error *err)
{
    fl_status status = FL_OK;
    for (int slot = 0; slot < batcher->row.count && status == FL_OK; slot++)
        status = measure_column(batcher, slot, rows, count, open_size, columns, err);
    return status;
}
