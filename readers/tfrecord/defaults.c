#include "readers/tfrecord/defaults.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "formats/tfrecord.h"

static bool as_integer(const char *text, int64_t *out)
{
    return fl_value_as_int(&(fl_value){ FL_VALUE_PLAIN, .text = text }, out);
}

static bool as_float(const char *text, double *out)
{
    *out = NAN;
    return strcasecmp(text + (*text == '.'), "nan") == 0 ||
           fl_value_as_float(&(fl_value){ FL_VALUE_PLAIN, .text = text }, out);
}

/* Append one value, if it is of this kind. */
static bool pack(const char *text, fl_list_kind kind, uint8_t **next)
{
    int64_t integer;
    double number;
    if (kind == FL_LIST_BYTES) {
        *next = mempcpy(fl_put_varint(*next, strlen(text)), text, strlen(text));
    } else if (kind == FL_LIST_INT64 && as_integer(text, &integer)) {
        *next = fl_put_varint(*next, (uint64_t)integer);
    } else if (kind == FL_LIST_FLOAT && as_float(text, &number)) {
        *next = mempcpy(*next, &(float){ (float)number }, sizeof(float));
    } else {
        return false;
    }
    return true;
}

static fl_status pack_first(const char *text, fl_arena *arena, fl_default *out, fl_error *err)
{
    for (fl_list_kind kind = FL_LIST_BYTES; kind <= FL_LIST_INT64; kind++) {
        uint8_t *start = fl_arena_new(arena, strlen(text) + FL_LONGEST_VARINT, 1), *next = start;
        if (!start)
            return fl_fail_memory(err);
        if (pack(text, kind, &next))
            out->first[kind] = (fl_span){ start, next };
    }
    return FL_OK;
}

static fl_dtype infer_dtype(fl_texts values)
{
    bool are_integers = true, are_floats = true;
    for (int i = 0; i < values.count; i++) {
        are_integers &= as_integer(values.values[i], &(int64_t){ 0 });
        are_floats &= as_float(values.values[i], &(double){ 0 });
    }
    return values.count == 0 ? FL_ANY_DTYPE : are_integers ? FL_I64 : are_floats ? FL_F32 : FL_U8;
}

/* uint8 is how bytes come, unless a schema has cast numbers to it. */
static fl_list_kind kind_for(const fl_type *type, fl_texts values)
{
    bool has_any_length = type->rank == 1 && type->shape[0] == FL_ANY_SIZE;
    if (type->dtype == FL_STRING ||
        (type->dtype == FL_U8 && (has_any_length || infer_dtype(values) != FL_I64)))
        return FL_LIST_BYTES;
    return fl_dtype_is_float(type->dtype) ? FL_LIST_FLOAT : FL_LIST_INT64;
}

/* How often the values are repeated; 0 if they cannot fill the shape. */
static size_t copies_for(const fl_type *type, size_t count)
{
    size_t known = 1;
    int unknown = 0;
    for (int i = 0; i < type->rank; i++) {
        unknown += type->shape[i] == FL_ANY_SIZE;
        known *= type->shape[i] == FL_ANY_SIZE ? 1 : (size_t)type->shape[i];
    }
    if (type->rank == FL_ANY_RANK || (unknown > 0 && known > 0 ? count % known == 0 : count == known))
        return 1;
    return count == 1 ? known : 0;
}

fl_status fl_default_read(const fl_node *entry, fl_column *column, fl_arena *arena, fl_default *out,
                          fl_error *err)
{
    fl_texts values = ((const fl_default_params *)entry->params)->values;
    fl_type *type = &column->type;
    if (type->dtype == FL_ANY_DTYPE) {
        type->dtype = infer_dtype(values);
        if (type->dtype == FL_U8 && type->rank == 2)
            type->dtype = FL_STRING;
    }
    fl_list_kind kind = kind_for(type, values);
    size_t bytes = 0;
    for (int i = 0; i < values.count; i++)
        bytes += strlen(values.values[i]);
    bool counts_bytes = kind == FL_LIST_BYTES && type->dtype != FL_STRING;
    size_t count = counts_bytes ? bytes : (size_t)values.count, copies = copies_for(type, count);
    size_t room = bytes + (size_t)values.count * FL_LONGEST_VARINT;
    if (copies == 0 || room > FL_MAX_RECORD_BYTES / copies)
        return fl_fail(err, FL_ERR_JOB,
                       "defaults: %zu values cannot fill '%s', which is %s; give one, or as many as it holds",
                       count, column->name, fl_type_text(type).text);
    uint8_t *start = fl_arena_new(arena, room * copies + FL_EXAMPLE_SLACK, 1), *next = start;
    if (!start)
        return fl_fail_memory(err);
    *out = (fl_default){ true };
    for (int i = 0; i < values.count; i++) {
        if (!pack(values.values[i], kind, &next))
            return fl_fail(err, FL_ERR_JOB,
                           "defaults: '%s' is %s, so its default must be a %snumber, not '%s'", column->name,
                           fl_type_text(type).text, kind == FL_LIST_INT64 ? "whole " : "", values.values[i]);
    }
    for (size_t size = (size_t)(next - start); copies > 1; copies--)
        next = mempcpy(next, start, size);
    out->list = (fl_list){ values.count > 0 ? kind : FL_LIST_UNSET, { start, next } };
    return values.count > 0 ? pack_first(values.values[0], arena, out, err) : FL_OK;
}
