#include "readers/json_columns.h"

#include <math.h>

#include "base/numbers.h"

/* By its first items. A batch needs the last dimension that there is room for. */
static fl_type shape_of(const fl_json *value)
{
    fl_type type = { 0 };
    for (; value && value->kind == FL_JSON_LIST && type.rank < FL_MAX_RANK - 1; value = value->first)
        type.shape[type.rank++] = value->count;
    return type;
}

static bool has_shape(const fl_json *value, const fl_type *type, int axis)
{
    if (axis == type->rank)
        return true;
    bool fits = value->kind == FL_JSON_LIST && value->count == type->shape[axis];
    for (const fl_json *item = value->first; fits && item; item = item->next)
        fits = has_shape(item, type, axis + 1);
    return fits;
}

static bool is_number(fl_json_kind kind)
{
    return kind == FL_JSON_INTEGER || kind == FL_JSON_FLOAT;
}

static void note_elements(fl_json_survey *survey, const fl_json *value, int rank)
{
    for (const fl_json *item = rank > 0 ? value->first : NULL; item; item = item->next)
        note_elements(survey, item, rank - 1);
    if (rank > 0)
        return;
    fl_json_kind kind = value->kind, known = survey->element;
    survey->is_irregular |=
        kind == FL_JSON_NULL || kind > FL_JSON_STRING ||
        (known != FL_JSON_NULL && known != kind && !(is_number(known) && is_number(kind)));
    survey->element = FL_MAX(known, kind);
    bool is_negative;
    uint64_t magnitude;
    if (kind != FL_JSON_INTEGER)
        return;
    /* A float would round such a number, which is an id or a hash. */
    survey->is_irregular |= !fl_json_integer(value->text, &is_negative, &magnitude);
    survey->exceeds_int64 |= magnitude > (uint64_t)INT64_MAX + is_negative;
    survey->has_negatives |= is_negative;
}

void fl_json_survey_add(fl_json_survey *survey, const fl_json *value)
{
    const fl_type type = shape_of(value);
    /* An empty list may stand for one of any depth. */
    bool is_empty = fl_type_elements(&type) == 0, was_empty = survey->element == FL_JSON_NULL;
    if (survey->is_seen && type.rank != survey->rank)
        survey->is_irregular |= type.rank < survey->rank ? !is_empty : !was_empty;
    survey->is_seen = true;
    survey->rank = FL_MAX(survey->rank, type.rank);
    if (has_shape(value, &type, 0))
        note_elements(survey, value, type.rank);
    else
        survey->is_irregular = true;
}

fl_type fl_json_survey_type(const fl_json_survey *survey)
{
    if (survey->is_irregular || (survey->exceeds_int64 && survey->has_negatives))
        return (fl_type){ FL_STRING };
    fl_type type = { survey->element == FL_JSON_BOOL      ? FL_BOOL
                     : survey->element == FL_JSON_INTEGER ? (survey->exceeds_int64 ? FL_U64 : FL_I64)
                     : survey->element == FL_JSON_STRING  ? FL_STRING
                                                          : FL_F64,
                     survey->rank };
    for (int i = 0; i < type.rank; i++)
        type.shape[i] = FL_ANY_SIZE;
    return type;
}

static fl_status refuse(const fl_json *value, const char *wanted, fl_error *err)
{
    const char *quote = value->kind == FL_JSON_STRING ? "\"" : "";
    size_t size = fl_span_size(value->text);
    return fl_fail(err, FL_ERR_DATA, "%s%.*s%s%s is no %s; give the column another `type`", quote,
                   (int)FL_MIN(size, 60), (const char *)value->text.next, size > 60 ? "..." : "", quote,
                   wanted);
}

static bool holds_integer(fl_dtype dtype, bool is_negative, uint64_t magnitude)
{
    int bits = dtype == FL_BOOL ? 1 : 8 * (int)fl_dtype_size(dtype);
    if (dtype >= FL_I8 && dtype <= FL_I64)
        return magnitude < (UINT64_C(1) << (bits - 1)) + is_negative;
    return (!is_negative || magnitude == 0) && (bits == 64 || magnitude >> bits == 0);
}

static fl_status put_number(const fl_json *value, fl_dtype dtype, fl_context *context, void *out)
{
    bool is_negative;
    uint64_t magnitude;
    double number = value->kind == FL_JSON_BOOL && *value->text.next == 't';
    if (value->kind == FL_JSON_INTEGER && !fl_dtype_is_float(dtype)) {
        if (!fl_json_integer(value->text, &is_negative, &magnitude) ||
            !holds_integer(dtype, is_negative, magnitude))
            return refuse(value, fl_dtype_name(dtype), &context->error);
        fl_cast(out, dtype, &(uint64_t){ is_negative ? -magnitude : magnitude }, FL_U64, 1);
        return FL_OK;
    }
    if (is_number(value->kind) && !fl_json_float(value, &context->scratch, &number))
        return fl_fail_memory(&context->error);
    /* pandas writes the integers of a column with gaps as 640.0. */
    bool fits = fl_dtype_is_float(dtype) || (number == trunc(number) && fabs(number) <= 0x1p53 &&
                                             holds_integer(dtype, number < 0, (uint64_t)fabs(number)));
    if (!fits || (!is_number(value->kind) && value->kind != FL_JSON_BOOL))
        return refuse(value, fl_dtype_name(dtype), &context->error);
    fl_cast(out, dtype, &number, FL_F64, 1);
    return FL_OK;
}

static size_t longest_text(const fl_json *value, int rank)
{
    size_t longest = rank == 0 ? fl_span_size(value->text) : 0;
    for (const fl_json *item = rank > 0 ? value->first : NULL; item; item = item->next) {
        size_t own = longest_text(item, rank - 1);
        longest = FL_MAX(longest, own);
    }
    return longest;
}

static fl_status put_elements(const fl_json *value, int rank, const fl_type *type, fl_context *context,
                              char **next)
{
    fl_status status = FL_OK;
    for (const fl_json *item = rank > 0 ? value->first : NULL; item && status == FL_OK; item = item->next)
        status = put_elements(item, rank - 1, type, context, next);
    if (rank > 0)
        return status;
    size_t size = fl_span_size(value->text);
    if (type->dtype == FL_STRING)
        memset(mempcpy(*next, value->text.next, size), 0, type->item_size - size);
    else
        status = put_number(value, type->dtype, context, *next);
    *next += fl_type_item_size(type);
    return status;
}

fl_status fl_json_to_tensor(const fl_json *value, const fl_type *type, fl_context *context, fl_tensor *out)
{
    enum {
        MOST_BYTES = 1 << 30
    };
    fl_type own = shape_of(value);
    bool has_rank = own.rank >= type->rank || fl_type_elements(&own) == 0;
    own.dtype = type->dtype;
    own.rank = type->rank == FL_ANY_RANK ? own.rank : type->rank;
    if (!has_rank || !has_shape(value, &own, 0))
        return refuse(value, fl_type_text(type).text, &context->error);
    if (own.dtype == FL_STRING)
        own.item_size = FL_MAX(longest_text(value, own.rank), 1);
    if (fl_type_bytes(&own) > MOST_BYTES)
        return fl_fail(&context->error, FL_ERR_DATA,
                       "padded to the longest, its strings are beyond the limit of 1 GiB");
    fl_status status = fl_output(context, out, &own);
    char *next = out->data;
    return status == FL_OK ? put_elements(value, own.rank, &own, context, &next) : status;
}

fl_status fl_text_to_tensor(fl_span text, fl_context *context, fl_tensor *out)
{
    return fl_json_to_tensor(&(fl_json){ FL_JSON_STRING, .text = text }, &(fl_type){ FL_STRING }, context,
                             out);
}
