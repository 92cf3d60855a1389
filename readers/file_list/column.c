/* From a column's text to its values. */
#include "readers/file_list/column.h"
#include "storage/kept_files.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static fl_status check_filled(const fl_column_text *text, fl_cell_type type)
{
    bool is_numeric = type != FL_CELL_FILE && type != FL_CELL_CLASS;
    for (int64_t i = 0; i < text->count; i++) {
        const char *cell = text->cells[i];
        if (!*cell)
            return fl_fail(
                text->err, FL_ERR_DATA, "%s: column '%s' is empty; fill it in, remove the row, or %s",
                fl_column_place(text, i).message, text->name,
                is_numeric ? "give the column the type float32, to read a gap as NaN"
                : type == FL_CELL_FILE
                    ? "choose other `columns`"
                    : "give the column the type string, or a `separator` if a row has any number of labels");
        if (fl_cell_is_failed_formula(cell))
            return fl_column_refuse(text, i, "is a spreadsheet's error value", "correct the formula");
        if (is_numeric && fl_cell_is_missing(cell))
            return fl_column_refuse(text, i, "marks a missing value",
                                    "remove the row, or give the column the type float32, to read it as NaN");
    }
    return FL_OK;
}

static fl_status refuse_number(const fl_column_text *text, int64_t i)
{
    const char *cell = text->cells[i];
    if (fl_cell_is_failed_formula(cell))
        return fl_column_refuse(text, i, "is a spreadsheet's error value", "correct the formula");
    if (fl_cell_may_have_decimal_comma(cell) && !text->has_decimal_comma)
        return fl_column_refuse(
            text, i, "may be two values, or one with a decimal comma",
            "give the column `separator: \",\"` for the first, or the type float32 for the second");
    bool may_be_several = fl_cell_looks_numeric(cell) && strpbrk(cell, " ,;|");
    return fl_column_refuse(
        text, i, "is not a plain number",
        may_be_several ? "write it as 1234 or 12.5, or give the column a `separator` if it is several"
        : i == 0       ? "give the column the type class or string, or if the header has two rows, name this "
                         "one in `skip_lines`"
                       : "write it as 1234 or 12.5, or give the column the type class or string");
}

static fl_status read_truth(const fl_column_text *text, int64_t i, uint8_t *out)
{
    bool truth;
    int64_t whole;
    if (fl_cell_as_whole(text->cells[i], false, &whole) && (whole == 0 || whole == 1))
        truth = whole;
    else if (!fl_value_as_bool(&(fl_value){ FL_VALUE_PLAIN, .text = text->cells[i] }, &truth))
        return fl_column_refuse(text, i, "is not true or false",
                                "correct it, or give the column the type class");
    *out = truth;
    return FL_OK;
}

static fl_status read_number(const fl_column_text *text, int64_t i, fl_dtype dtype, void *out)
{
    const char *cell = text->cells[i];
    int64_t whole;
    double number;
    bool truth;
    if (fl_dtype_is_integer(dtype) && fl_cell_as_whole(cell, text->has_decimal_comma, &whole)) {
        fl_cast(out, dtype, &whole, FL_I64, 1);
        return dtype == FL_I64 || whole == (int32_t)whole
                   ? FL_OK
                   : fl_column_refuse(text, i, "is too large for int32", "give the column the type int64");
    }
    if (text->params->type != FL_CELL_AUTO && fl_cell_as_truth(cell, &truth)) {
        fl_cast(out, dtype, &truth, FL_BOOL, 1);
        return FL_OK;
    }
    if (fl_cell_is_missing(cell))
        number = NAN;
    else if (!fl_cell_as_float(cell, text->has_decimal_comma, &number))
        return refuse_number(text, i);
    if (fl_dtype_is_integer(dtype))
        return fl_column_refuse(text, i, "is not a whole number of up to 64 bits",
                                "give the column the type float64, or a `separator` if it is several");
    if (dtype == FL_F32 && isfinite(number) && fabs(number) > FLT_MAX)
        return fl_column_refuse(text, i, "is too large for float32", "give the column the type float64");
    fl_cast(out, dtype, &number, FL_F64, 1);
    return FL_OK;
}

static fl_status read_numbers(const fl_column_text *text, fl_cell_type type, fl_list_column *out)
{
    static const fl_dtype dtypes[] = {
        [FL_CELL_CLASS] = FL_I32,   [FL_CELL_INT32] = FL_I32,   [FL_CELL_INT64] = FL_I64,
        [FL_CELL_FLOAT32] = FL_F32, [FL_CELL_FLOAT64] = FL_F64, [FL_CELL_BOOL] = FL_BOOL
    };
    fl_dtype dtype = dtypes[type];
    out->type = text->starts ? (fl_type){ dtype, 1, { FL_ANY_SIZE } } : (fl_type){ dtype };
    out->number_size = fl_dtype_size(dtype);
    out->starts = text->starts;
    out->numbers = fl_arena_new(&text->list->environment->arena, (size_t)text->count + 1, out->number_size);
    if (!out->numbers)
        return fl_fail_memory(text->err);
    if (type == FL_CELL_CLASS)
        return fl_column_number_classes(text, out);
    fl_status status = FL_OK;
    for (int64_t i = 0; i < text->count && status == FL_OK; i++) {
        void *number = (char *)out->numbers + (size_t)i * out->number_size;
        status = type == FL_CELL_BOOL ? read_truth(text, i, number) : read_number(text, i, dtype, number);
    }
    return status;
}

/* The numbers stay labels, and each row's vector is made when it is asked for. */
static fl_status make_multi_hot(const fl_column_text *text, fl_list_column *out)
{
    int64_t stated = text->params->num_classes, width = FL_MAX(stated, out->class_count);
    if (out->type.dtype != FL_I32)
        return fl_fail(text->err, FL_ERR_JOB,
                       "column '%s' is %s, and `multi_hot` needs class names or labels from 0 in int32",
                       text->name, fl_dtype_name(out->type.dtype));
    for (int64_t i = 0; i < text->count; i++) {
        int32_t label = ((const int32_t *)out->numbers)[i];
        if (label < 0 || label >= (stated ? stated : FL_MOST_HOT_CLASSES))
            return fl_fail(
                text->err, FL_ERR_DATA,
                "%s: '%.200s' in column '%s' has the label %d, and `multi_hot` has places for 0 to %" PRId64
                "; correct it or `num_classes`, or give the column the type class",
                fl_column_place(text, i).message, text->cells[i], text->name, label,
                (stated ? stated : FL_MOST_HOT_CLASSES) - 1);
        width = FL_MAX(width, label + 1);
    }
    out->type = (fl_type){ FL_F32, 1, { width } };
    out->is_multi_hot = true;
    return FL_OK;
}

/* One width for all rows lets them go straight into a batch. */
static fl_status read_strings(const fl_column_text *text, fl_list_column *out)
{
    fl_arena *arena = &text->list->environment->arena;
    out->type = (fl_type){ FL_STRING, .item_size = 1 };
    out->strings = fl_arena_new(arena, (size_t)text->count, sizeof *out->strings);
    for (int64_t row = 0; row < text->count && out->strings; row++) {
        size_t length = strlen(text->cells[row]);
        out->strings[row] = fl_arena_text(arena, text->cells[row], length);
        out->type.item_size = FL_MAX(out->type.item_size, length);
    }
    return arena->failed ? fl_fail_memory(text->err) : FL_OK;
}

/* A few missing files are bad rows, for `on_error` to decide. All of them missing is a wrong root. */
static fl_status report_missing(const fl_column_text *text, const fl_listed_file *files)
{
    int64_t row = 0, missing = 0;
    for (int64_t i = 0; i < text->count; i++)
        if (fl_stamp_equal(files[i].stamp, (fl_stamp){ 0 }) && missing++ == 0)
            row = i;
    if (missing == 0)
        return FL_OK;
    const fl_object file = fl_listed_object(text->list->root, files[row]);
    fl_error place = fl_column_place(text, row);
    if (missing == text->count)
        return fl_fail(text->err, FL_ERR_IO,
                       "%s: there is no file '%s%s', nor any other of column '%s'; set `root` to the folder "
                       "where their paths start",
                       place.message, fl_object_prefix(&file), file.path, text->name);
    fl_warn(text->list->environment,
            "%s: there is no file '%s%s'; %" PRId64 " of the %" PRId64
            " in column '%s' are missing, and are bad rows",
            place.message, fl_object_prefix(&file), file.path, missing, text->count, text->name);
    return FL_OK;
}

static fl_status read_files(const fl_column_text *text, fl_list_column *out)
{
    fl_environment *environment = text->list->environment;
    fl_arena *arena = &environment->arena;
    out->type = (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    out->files = fl_arena_new(arena, (size_t)text->count, sizeof *out->files);
    for (int64_t row = 0; row < text->count && out->files; row++)
        out->files[row].path = fl_cell_path(text->cells[row], text->params->pattern, arena);
    if (!out->files || arena->failed)
        return fl_fail_memory(text->err);
    fl_status status =
        fl_listed_files_keep(out->files, text->count, text->list->root, environment, text->err);
    return status == FL_OK ? report_missing(text, out->files) : status;
}

fl_status fl_list_column_read(fl_cells *list, int slot, fl_list_column *out, fl_error *err)
{
    const fl_cell_column *column = &list->columns[slot];
    fl_column_text text = { list, column->name, column->params, column->cells, list->rows, .err = err };
    *out = (fl_list_column){ 0 };
    fl_cell_type type;
    fl_status status = fl_column_divide(&text);
    if (status == FL_OK)
        status = fl_column_choose_type(&text, &type);
    if (status != FL_OK)
        return status;
    if (type == FL_CELL_STRING)
        return read_strings(&text, out);
    if (type != FL_CELL_FLOAT32 && type != FL_CELL_FLOAT64)
        status = check_filled(&text, type);
    if (status == FL_OK)
        status = type == FL_CELL_FILE ? read_files(&text, out) : read_numbers(&text, type, out);
    return status == FL_OK && column->params->multi_hot ? make_multi_hot(&text, out) : status;
}
