/* From a column's text to its values. */
#include "readers/file_list/list.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

typedef struct reader {
    fl_cells *list;
    const fl_cell_column *text;
    fl_environment *environment;
    fl_list_column *out;
    fl_error *err;
    bool has_decimal_comma;
} reader;

static fl_status refuse(const reader *r, int64_t row, const char *fault, const char *fix)
{
    return fl_fail(r->err, FL_ERR_DATA, "%s: '%.200s' in column '%s' %s; %s",
                   fl_list_place(&r->list->origin, row).message, r->text->cells[row], r->text->name, fault,
                   fix);
}

static fl_status check_filled(const reader *r)
{
    static const char *const failed_formulas[] = { "#N/A",    "#REF!", "#VALUE!", "#NAME?",
                                                   "#DIV/0!", "#NUM!", "#NULL!" };
    for (int64_t row = 0; row < r->list->rows; row++) {
        const char *cell = r->text->cells[row];
        if (!*cell)
            return fl_fail(r->err, FL_ERR_DATA,
                           "%s: column '%s' is empty; fill it in, remove the row, or choose other `columns`",
                           fl_list_place(&r->list->origin, row).message, r->text->name);
        for (size_t i = 0; *cell == '#' && i < FL_COUNT_OF(failed_formulas); i++)
            if (strcmp(cell, failed_formulas[i]) == 0)
                return refuse(r, row, "is a spreadsheet's error value", "correct the formula");
    }
    return FL_OK;
}

static bool as_float(const char *cell, bool has_decimal_comma, double *out)
{
    char copy[128];
    const char *comma = has_decimal_comma ? strchr(cell, ',') : NULL;
    if (has_decimal_comma && (strchr(cell, '.') || strlen(cell) >= sizeof copy))
        return false;
    if (comma) {
        memcpy(copy, cell, strlen(cell) + 1);
        copy[comma - cell] = '.';
    }
    return fl_value_as_float(&(fl_value){ FL_VALUE_PLAIN, .text = comma ? copy : cell }, out);
}

/* pandas writes 3.0 for an integer in a column that once had a gap. */
static bool as_whole(const char *cell, bool has_decimal_comma, int64_t *out)
{
    double number;
    if (fl_value_as_int(&(fl_value){ FL_VALUE_PLAIN, .text = cell }, out))
        return true;
    if (!as_float(cell, has_decimal_comma, &number) || fabs(number) >= 0x1p53)
        return false;
    *out = (int64_t)number;
    return number == (double)*out;
}

/* "0,500" and "1,25" prove a decimal comma. "1,250" may be in thousands. */
static bool proves_decimal_comma(const char *cell)
{
    double number;
    const char *comma = strchr(cell, ',');
    return comma && as_float(cell, true, &number) && (strspn(comma + 1, DIGITS) != 3 || fabs(number) < 1);
}

/* So that "$1,200" is refused as a bad number, and does not quietly make its column one of classes. */
static bool looks_numeric(const char *cell)
{
    static const char adornments[] = DIGITS ".,+-eE'%$()=\" \u00a0\u202f\u2212\u20ac\u00a3";
    return strpbrk(cell, DIGITS) && cell[strspn(cell, adornments)] == '\0' && *cell != 'e' && *cell != 'E';
}

/* Whether float32 gives back each cell's number to its last digit, as it does 0.1 and not 1700000000.25. */
static bool fits_float32(const reader *r)
{
    for (int64_t row = 0; row < r->list->rows; row++) {
        const char *cell = r->text->cells[row];
        double number, last_place = 1;
        if (!as_float(cell, r->has_decimal_comma, &number) || number == 0 || !isfinite(number))
            continue;
        int digits = 0, significant = 0;
        for (; *cell && *cell != 'e' && *cell != 'E'; cell++) {
            digits += *cell >= (digits > 0 ? '0' : '1') && *cell <= '9';
            significant = *cell >= '1' && *cell <= '9' ? digits : significant;
        }
        while (last_place > fabs(number))
            last_place /= 10;
        while (last_place * 10 <= fabs(number))
            last_place *= 10;
        while (--significant > 0)
            last_place /= 10;
        if (fabs((double)(float)number - number) > last_place / 2)
            return false;
    }
    return true;
}

static fl_cell_type infer_type(const reader *r)
{
    const fl_cell_column *text = r->text;
    if (text->params->classes.count > 0)
        return FL_CELL_CLASS;
    if (text->params->pattern)
        return FL_CELL_FILE;
    bool has_numbers = false, is_whole = true, is_narrow = true;
    for (int64_t row = 0, number; row < r->list->rows; row++) {
        has_numbers = has_numbers || looks_numeric(text->cells[row]);
        is_whole = is_whole && as_whole(text->cells[row], r->has_decimal_comma, &number);
        is_narrow = is_narrow && is_whole && number == (int32_t)number;
    }
    if (has_numbers && is_whole)
        return is_narrow ? FL_CELL_INT32 : FL_CELL_INT64;
    if (has_numbers)
        return r->environment->writing == FL_WRITES_NOTHING || fits_float32(r) ? FL_CELL_FLOAT32
                                                                               : FL_CELL_FLOAT64;
    return fl_cell_names_a_file(text->cells[0], r->list->root, (fl_nodes){ 0 }, &r->list->temporary)
               ? FL_CELL_FILE
               : FL_CELL_CLASS;
}

static fl_status read_number(const reader *r, int64_t row, void *out)
{
    const char *cell = r->text->cells[row];
    fl_dtype dtype = r->out->type.dtype;
    int64_t whole;
    double number;
    if (fl_dtype_is_integer(dtype) && as_whole(cell, r->has_decimal_comma, &whole)) {
        fl_cast(out, dtype, &whole, FL_I64, 1);
        return dtype == FL_I64 || whole == (int32_t)whole
                   ? FL_OK
                   : refuse(r, row, "is too large for int32", "give the column the type int64");
    }
    if (!as_float(cell, r->has_decimal_comma, &number))
        return refuse(r, row, "is not a plain number",
                      "write it as 1234 or 12.5, or give the column the type class or string");
    if (fl_dtype_is_integer(dtype))
        return refuse(r, row, "is not a whole number of up to 64 bits", "give the column the type float64");
    if (dtype == FL_F32 && fabs(number) > FLT_MAX)
        return refuse(r, row, "is too large for float32", "give the column the type float64");
    fl_cast(out, dtype, &number, FL_F64, 1);
    return FL_OK;
}

static fl_status make_numbers(const reader *r, fl_dtype dtype)
{
    r->out->type = (fl_type){ dtype };
    r->out->numbers = fl_arena_new(&r->environment->arena, (size_t)r->list->rows, fl_dtype_size(dtype));
    return r->out->numbers ? FL_OK : fl_fail_memory(r->err);
}

static fl_status read_numbers(const reader *r, fl_dtype dtype)
{
    fl_status status = make_numbers(r, dtype);
    for (int64_t row = 0; row < r->list->rows && status == FL_OK; row++)
        status = read_number(r, row, (char *)r->out->numbers + (size_t)row * fl_dtype_size(dtype));
    return status;
}

typedef struct named_class {
    const char *name;
    int32_t number;
} named_class;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const named_class *)a)->name, ((const named_class *)b)->name);
}

/* Without regard to case or to a full stop at the end. */
static int by_rough_name(const void *a, const void *b)
{
    const char *x = ((const named_class *)a)->name, *y = ((const named_class *)b)->name;
    size_t x_length = strlen(x) - (x[strlen(x) - 1] == '.'), y_length = strlen(y) - (y[strlen(y) - 1] == '.');
    int order = strncasecmp(x, y, FL_MIN(x_length, y_length));
    return order != 0 ? order : (x_length > y_length) - (x_length < y_length);
}

/* The distinct names in sorted order, numbered by their place in `names`. NULL when memory runs out. */
static named_class *sort_classes(const char *const *names, int64_t count, fl_arena *arena, int *distinct)
{
    named_class *classes = fl_arena_new(arena, (size_t)count, sizeof *classes);
    if (!classes)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        classes[i] = (named_class){ names[i], (int32_t)i };
    qsort(classes, (size_t)count, sizeof *classes, by_name);
    *distinct = 0;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || by_name(&classes[i], &classes[*distinct - 1]) != 0)
            classes[(*distinct)++] = classes[i];
    return classes;
}

static fl_status number_classes(const reader *r, named_class *classes)
{
    fl_arena *arena = &r->environment->arena;
    const char **names = fl_arena_new(arena, (size_t)r->out->class_count, sizeof *names);
    for (int i = 0; names && i < r->out->class_count; i++) {
        names[i] = fl_arena_text(arena, classes[i].name, strlen(classes[i].name));
        classes[i].number = i;
    }
    r->out->classes = names;
    return arena->failed ? fl_fail_memory(r->err) : FL_OK;
}

static void warn_of_twins(const reader *r, named_class *classes)
{
    qsort(classes, (size_t)r->out->class_count, sizeof *classes, by_rough_name);
    for (int i = 1; i < r->out->class_count; i++) {
        if (by_rough_name(&classes[i - 1], &classes[i]) == 0) {
            fl_warn(r->environment,
                    "column '%s' has both '%s' and '%s', which are two classes; if they are one, spell them "
                    "alike",
                    r->text->name, classes[i - 1].name, classes[i].name);
            return;
        }
    }
}

/* An accent can be part of its letter or, as macOS writes it, a character after it. The two look alike. */
static void warn_of_mixed_accents(const reader *r)
{
    const char *joined = NULL, *apart = NULL;
    for (int i = 0; i < r->out->class_count; i++) {
        const char *name = r->out->classes[i];
        joined = strpbrk(name, "\xc3\xc4\xc5") ? name : joined;
        apart = strchr(name, '\xcc') ? name : apart;
    }
    if (joined && apart)
        fl_warn(r->environment,
                "column '%s' encodes accents in two ways, as in '%s' and '%s', which can split a class in "
                "two; normalise the list to NFC",
                r->text->name, joined, apart);
}

static fl_status read_classes(const reader *r)
{
    fl_texts given = r->text->params->classes;
    named_class *classes = sort_classes(given.count > 0 ? given.values : r->text->cells,
                                        given.count > 0 ? given.count : r->list->rows, &r->list->temporary,
                                        &r->out->class_count);
    if (!classes)
        return fl_fail_memory(r->err);
    if (r->out->class_count < given.count)
        return fl_fail(r->err, FL_ERR_JOB, "column '%s' has a name twice in `classes`", r->text->name);
    r->out->classes = given.values;
    fl_status status = given.count > 0 ? FL_OK : number_classes(r, classes);
    if (status == FL_OK)
        status = make_numbers(r, FL_I32);
    for (int64_t row = 0; row < r->list->rows && status == FL_OK; row++) {
        const named_class *found = bsearch(&(named_class){ r->text->cells[row] }, classes,
                                           (size_t)r->out->class_count, sizeof *classes, by_name);
        if (!found)
            return refuse(r, row, "is not one of its `classes`", "correct it, or add it to them");
        ((int32_t *)r->out->numbers)[row] = found->number;
    }
    if (status == FL_OK && given.count == 0) {
        warn_of_twins(r, classes);
        warn_of_mixed_accents(r);
    }
    return status;
}

/* One width for all rows lets them go straight into a batch. */
static fl_status read_strings(const reader *r)
{
    fl_arena *arena = &r->environment->arena;
    r->out->type = (fl_type){ FL_STRING, .item_size = 1 };
    r->out->strings = fl_arena_new(arena, (size_t)r->list->rows, sizeof *r->out->strings);
    for (int64_t row = 0; row < r->list->rows && r->out->strings; row++) {
        size_t length = strlen(r->text->cells[row]);
        r->out->strings[row] = fl_arena_text(arena, r->text->cells[row], length);
        r->out->type.item_size = FL_MAX(r->out->type.item_size, length);
    }
    return arena->failed ? fl_fail_memory(r->err) : FL_OK;
}

/* A few missing files are bad rows, for `on_error` to decide. All of them missing is a wrong root. */
static fl_status report_missing(const reader *r)
{
    int64_t row = 0, missing = 0;
    for (int64_t i = 0; i < r->list->rows; i++)
        if (fl_stamp_equal(r->out->files[i].stamp, (fl_stamp){ 0 }) && missing++ == 0)
            row = i;
    if (missing == 0)
        return FL_OK;
    const fl_object file = fl_listed_object(r->list->root, r->out->files[row]);
    fl_error place = fl_list_place(&r->list->origin, row);
    if (missing == r->list->rows)
        return fl_fail(r->err, FL_ERR_IO,
                       "%s: there is no file '%s%s', nor any other of column '%s'; set `root` to the folder "
                       "where their paths start",
                       place.message, fl_object_prefix(&file), file.path, r->text->name);
    fl_warn(r->environment,
            "%s: there is no file '%s%s'; %" PRId64 " of the %" PRId64
            " in column '%s' are missing, and are bad rows",
            place.message, fl_object_prefix(&file), file.path, missing, r->list->rows, r->text->name);
    return FL_OK;
}

static fl_status read_files(const reader *r)
{
    fl_arena *arena = &r->environment->arena;
    r->out->type = (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    r->out->files = fl_arena_new(arena, (size_t)r->list->rows, sizeof *r->out->files);
    for (int64_t row = 0; row < r->list->rows && r->out->files; row++)
        r->out->files[row].path = fl_cell_path(r->text->cells[row], r->text->params->pattern, arena);
    if (!r->out->files || arena->failed)
        return fl_fail_memory(r->err);
    fl_status status =
        fl_listed_files_stamp(r->out->files, r->list->rows, r->list->root, r->environment, r->err);
    return status == FL_OK ? report_missing(r) : status;
}

fl_status fl_list_column_read(fl_cells *list, int slot, fl_list_column *out, fl_error *err)
{
    static const fl_dtype dtypes[] = { [FL_CELL_INT32] = FL_I32,
                                       [FL_CELL_INT64] = FL_I64,
                                       [FL_CELL_FLOAT32] = FL_F32,
                                       [FL_CELL_FLOAT64] = FL_F64 };
    reader r = { list, &list->columns[slot], list->environment, out, err };
    *out = (fl_list_column){ 0 };
    fl_cell_type type = r.text->params->type;
    if (type == FL_CELL_STRING)
        return read_strings(&r);
    fl_status status = check_filled(&r);
    if (status != FL_OK)
        return status;
    for (int64_t row = 0; row < list->rows && !r.has_decimal_comma; row++)
        r.has_decimal_comma = proves_decimal_comma(r.text->cells[row]);
    if (type == FL_CELL_AUTO)
        type = infer_type(&r);
    return type == FL_CELL_FILE    ? read_files(&r)
           : type == FL_CELL_CLASS ? read_classes(&r)
                                   : read_numbers(&r, dtypes[type]);
}
