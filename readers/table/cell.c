#include "readers/table/cell.h"

#include <inttypes.h>
#include <string.h>

#include "formats/protobuf.h"
#include "storage/access.h"

static fl_status give(fl_context *context, fl_tensor *out, const fl_type *type, const void *values,
                      bool lasts)
{
    size_t size = fl_type_bytes(type);
    if (lasts && size > 0 && !(out->data && fl_type_equal(&out->type, type))) {
        *out = (fl_tensor){ *type, (void *)values, size };
        return FL_OK;
    }
    fl_status status = fl_output(context, out, type);
    if (status == FL_OK && size > 0)
        memcpy(out->data, values, size);
    return status;
}

static fl_status give_all(fl_context *context, fl_tensor *out, const fl_type *type, int byte)
{
    if (fl_type_bytes(type) > FL_LARGEST_CELL)
        return fl_fail(&context->error, FL_ERR_DATA, "a value is larger than the limit of 1 GiB");
    fl_status status = fl_output(context, out, type);
    if (status == FL_OK)
        memset(out->data, byte, out->size);
    return status;
}

static fl_status refuse_null(const fl_table_column *column, int depth, const char *what, fl_context *context)
{
    const char *name = column->leaf.name;
    const char *marks = fl_table_nulls_name(column, depth, &context->scratch);
    if (!marks)
        return fl_fail_memory(&context->error);
    return fl_fail(
        &context->error, FL_ERR_DATA,
        "column '%s' %s; to get such rows, marked by '%s', add '%s' to `nullable`, or else leave the "
        "column out of `columns`",
        name, what, marks, depth > 0 ? marks : name);
}

/* The copy has -1 for each null, and a null for each -1. */
static fl_status check_labels(const fl_table_column *column, fl_cell *cell, fl_context *context)
{
    int depth = column->leaf.depth;
    fl_dtype dtype = column->leaf.dtype;
    size_t count = (size_t)cell->counts[depth], width = fl_dtype_size(dtype);
    int64_t *labels = fl_arena_new(&context->scratch, count, sizeof *labels);
    bool *present = fl_arena_new(&context->scratch, count, sizeof *present);
    char *values = fl_arena_new(&context->scratch, count, width);
    if (!labels || !present || !values)
        return fl_fail_memory(&context->error);
    if (fl_cell_has(cell, 0, 0) && count > 0)
        fl_cast(labels, FL_I64, memcpy(values, cell->values, count * width), dtype, count);
    for (size_t i = 0; i < count; i++) {
        labels[i] = fl_cell_has(cell, depth, (int64_t)i) ? labels[i] : -1;
        present[i] = labels[i] != -1;
        if (!present[i] && !(column->nulls >> depth & 1))
            return refuse_null(column, depth, "has no label: it is -1 or null, as in a test split", context);
        if (present[i] && !fl_is_class(column, labels[i]))
            return fl_fail(&context->error, FL_ERR_DATA,
                           "column '%s' has the label %" PRId64 ", and only %" PRIu32 " classes",
                           column->leaf.name, labels[i], column->classes->count);
    }
    fl_cast(values, dtype, labels, FL_I64, count);
    cell->present[depth] = present;
    cell->values = values;
    cell->lasts = true;
    return FL_OK;
}

static fl_status check_lengths(const fl_table_column *column, const fl_cell *cell, fl_error *err)
{
    for (int depth = column->open_levels; depth < column->leaf.depth; depth++) {
        for (int64_t i = 0; i < cell->counts[depth]; i++) {
            int64_t length =
                depth > 0 ? cell->offsets[depth][i + 1] - cell->offsets[depth][i] : cell->counts[1];
            if (length != column->leaf.lengths[depth])
                return fl_fail(err, FL_ERR_DATA,
                               "column '%s' has a list of %" PRId64 " where the metadata says %" PRId64,
                               column->leaf.name, length, column->leaf.lengths[depth]);
        }
    }
    return FL_OK;
}

static fl_status fill_values(const fl_table_column *column, const fl_cell *cell, fl_context *context,
                             fl_tensor *out)
{
    fl_type type = column->type;
    int64_t count = cell->counts[column->open_levels];
    if (type.dtype == FL_STRING)
        type.item_size = (size_t)FL_MAX(count, 1);
    else if (column->open_levels > 0)
        type.shape[0] = count;
    if (!fl_cell_has(cell, 0, 0) || count == 0)
        return give_all(context, out, &type, column->classes ? -1 : 0);
    fl_status status = check_lengths(column, cell, &context->error);
    return status == FL_OK ? give(context, out, &type, cell->values, cell->lasts) : status;
}

static fl_status fill_nulls(const fl_table_column *column, const fl_cell *cell, int depth,
                            fl_context *context, fl_tensor *columns)
{
    const bool *present = cell->present[depth];
    int64_t count = cell->counts[depth];
    if (!(column->nulls >> depth & 1))
        return present && memchr(present, false, (size_t)count)
                   ? refuse_null(column, depth, depth > 0 ? "has a null in a list" : "is null", context)
                   : FL_OK;
    if (depth == 0)
        return give_all(context, &columns[column->group.validity], &(fl_type){ FL_BOOL },
                        fl_cell_has(cell, 0, 0));
    const fl_group *marks = &column->present[depth];
    const fl_type type = { FL_BOOL, 1, { count } };
    fl_status status = present ? give(context, &columns[marks->values], &type, present, true)
                               : give_all(context, &columns[marks->values], &type, true);
    if (status == FL_OK && marks->depth > 0)
        status = give(context, &columns[marks->offsets[0]], &(fl_type){ FL_I64, 1, { 2 } },
                      (const int64_t[]){ 0, count }, false);
    return status;
}

fl_status fl_cell_fill(const fl_table_column *column, const fl_cell *cell, fl_context *context, fl_row *row)
{
    static const int64_t no_lists[] = { 0 };
    const fl_group *group = &column->group;
    fl_cell labels;
    fl_status status = FL_OK;
    if (column->classes) {
        labels = *cell;
        cell = &labels;
        status = check_labels(column, &labels, context);
    }
    for (int depth = 0; depth <= column->leaf.depth && status == FL_OK; depth++)
        status = fill_nulls(column, cell, depth, context, row->columns);
    for (int level = 0; level < group->depth && status == FL_OK; level++) {
        int depth = group->depth - level;
        int64_t lists = cell->counts[depth];
        status = give(context, &row->columns[group->offsets[level]], &(fl_type){ FL_I64, 1, { lists + 1 } },
                      lists > 0 ? cell->offsets[depth] : no_lists, lists > 0);
    }
    return status == FL_OK ? fill_values(column, cell, context, &row->columns[group->values]) : status;
}

static fl_span string_at(const fl_cell *cell, int depth, int64_t item)
{
    int64_t from = depth > 0 ? cell->offsets[depth][item] : 0;
    int64_t to = depth > 0 ? cell->offsets[depth][item + 1] : cell->counts[1];
    const uint8_t *bytes = from < to ? cell->values : (const uint8_t *)"";
    return from < to ? (fl_span){ bytes + from, bytes + to } : (fl_span){ bytes, bytes };
}

/* A URL is refused, so that no data can make the reader call a server. */
static fl_status read_file(fl_span name, const char *beside, fl_environment *environment, fl_context *context,
                           fl_span *content)
{
    fl_error *err = &context->error;
    const char *own = fl_arena_text(&context->scratch, (const char *)name.next, fl_span_size(name));
    int folder = own && beside && !fl_is_absolute(own) ? (int)(basename(beside) - beside) : 0;
    fl_path path = { environment,
                     own ? fl_arena_printf(&context->scratch, "%.*s%s", folder, beside ? beside : "", own)
                         : NULL };
    if (!path.name)
        return fl_fail_memory(err);
    fl_object_info info;
    fl_status status =
        fl_is_url(own) ? fl_fail(err, FL_ERR_DATA, "it is a URL; write the data again with the files in it")
                       : fl_stat(path, &info, err);
    if (status == FL_OK && (info.kind != FL_OBJECT_FILE || info.stamp.size > FL_LARGEST_CELL))
        status = fl_fail(err, FL_ERR_DATA, "it is no plain file within the limit of 1 GiB");
    if (status == FL_OK) {
        fl_read read = { fl_arena_alloc(&context->scratch, (size_t)info.stamp.size), 0,
                         (size_t)info.stamp.size };
        if (!read.bytes)
            return fl_fail_memory(err);
        status = fl_read_once(path, &read, err);
        *content = (fl_span){ read.bytes, (uint8_t *)read.bytes + read.got };
    }
    if (status != FL_OK)
        fl_error_prefix(err, "cannot read '%s', which the row names in place of its bytes", path.name);
    return status;
}

fl_status fl_cell_read_files(const fl_table_column *column, fl_cell *cell, const fl_cell *paths,
                             const char *beside, fl_environment *environment, fl_context *context,
                             fl_row *row)
{
    int depth = column->leaf.depth;
    size_t count = (size_t)cell->counts[depth];
    if (paths->counts[depth] != cell->counts[depth])
        return fl_fail(&context->error, FL_ERR_DATA, "column '%s' has not as many paths as files",
                       column->leaf.name);
    fl_span *files = fl_arena_new(&context->scratch, count, sizeof *files);
    bool *present = fl_arena_new(&context->scratch, count, sizeof *present);
    int64_t *offsets = fl_arena_new(&context->scratch, count + 1, sizeof *offsets);
    if (!files || !present || !offsets)
        return fl_fail_memory(&context->error);
    for (int64_t i = 0; i < (int64_t)count; i++) {
        bool is_elsewhere = !fl_cell_has(cell, depth, i) && fl_cell_has(paths, depth, i);
        files[i] = string_at(cell, depth, i);
        present[i] = is_elsewhere || fl_cell_has(cell, depth, i);
        row->changed |= is_elsewhere;
        fl_status status =
            is_elsewhere ? read_file(string_at(paths, depth, i), beside, environment, context, &files[i])
                         : FL_OK;
        if (status != FL_OK)
            return status;
        if ((offsets[i + 1] = offsets[i] + (int64_t)fl_span_size(files[i])) > FL_LARGEST_CELL)
            return fl_fail(&context->error, FL_ERR_DATA, "its files are larger than the limit of 1 GiB");
    }
    uint8_t *joined = fl_arena_alloc(&context->scratch, (size_t)offsets[count]);
    if (!joined)
        return fl_fail_memory(&context->error);
    for (size_t i = 0; i < count; i++)
        memcpy(joined + offsets[i], files[i].next, fl_span_size(files[i]));
    cell->counts[depth + 1] = offsets[count];
    cell->offsets[depth] = offsets;
    cell->present[depth] = present;
    cell->values = joined;
    cell->lasts = true;
    return FL_OK;
}
