#include "ops/array/constants.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

/* "inf", "-inf" and "nan", and YAML's forms of them with a dot. */
static bool read_non_finite(const char *text, double *out)
{
    const char *word = text + (*text == '-' || *text == '+');
    word += *word == '.';
    *out = strcasecmp(word, "inf") != 0 ? NAN : *text == '-' ? -INFINITY : INFINITY;
    return isinf(*out) || strcasecmp(word, "nan") == 0;
}

static bool read_large(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && errno == 0 && *end == '\0';
}

fl_constant fl_constant_of(const char *text)
{
    fl_constant constant = { text ? text : "", FL_I64 };
    const fl_value value = { .kind = FL_VALUE_PLAIN, .text = text };
    bool truth;
    if (!text || fl_value_as_int(&value, &constant.as.integer))
        return constant;
    if (fl_value_as_bool(&value, &truth))
        constant.as.integer = truth;
    else if (read_large(text, &constant.as.large))
        constant.dtype = FL_U64;
    else if (fl_value_as_float(&value, &constant.as.real) || read_non_finite(text, &constant.as.real))
        constant.dtype = FL_F64;
    else
        constant.dtype = FL_STRING;
    return constant;
}

fl_status fl_constants_parse(const char *name, fl_texts texts, fl_arena *arena, fl_constants *out,
                             fl_error *err)
{
    fl_constant *values = fl_arena_new(arena, (size_t)texts.count, sizeof *values);
    if (!values)
        return fl_fail_memory(err);
    for (int i = 0; i < texts.count; i++)
        values[i] = fl_constant_of(texts.values[i]);
    *out = (fl_constants){ name, texts.count, values };
    return FL_OK;
}

bool fl_constant_fits(const fl_constant *constant, fl_dtype dtype)
{
    if (dtype == FL_STRING || dtype == FL_ANY_DTYPE)
        return true;
    if (constant->dtype == FL_STRING || fl_dtype_is_float(dtype))
        return constant->dtype != FL_STRING;
    /* It fits if it comes back unchanged from that type. Wrapping alone would hide a change of sign. */
    fl_constant stored, back;
    double before, after;
    fl_cast(&stored.as, dtype, &constant->as, constant->dtype, 1);
    fl_cast(&back.as, constant->dtype, &stored.as, dtype, 1);
    fl_cast(&before, FL_F64, &constant->as, constant->dtype, 1);
    fl_cast(&after, FL_F64, &stored.as, dtype, 1);
    return before == after && (constant->dtype == FL_F64 || back.as.large == constant->as.large);
}

fl_status fl_constants_admit(const fl_constants *constants, fl_type *type, fl_error *err)
{
    for (const fl_constant *value = constants->values; value < constants->values + constants->count;
         value++) {
        if (!fl_constant_fits(value, type->dtype))
            return fl_fail(err, FL_ERR_DATA, "%s cannot hold '%s'; change `%s`, or add type_cast before it",
                           fl_dtype_name(type->dtype), value->text, constants->name);
        if (type->dtype == FL_STRING)
            type->item_size = FL_MAX(type->item_size, strlen(value->text));
    }
    return FL_OK;
}

fl_status fl_constants_store(const fl_constants *constants, const fl_type *type, char **items,
                             fl_context *context)
{
    size_t size = fl_type_item_size(type);
    *items = fl_arena_new(&context->scratch, (size_t)constants->count, size);
    if (!*items)
        return fl_fail_memory(&context->error);
    for (int i = 0; i < constants->count; i++) {
        const fl_constant *value = &constants->values[i];
        if (type->dtype == FL_STRING)
            strncpy(*items + (size_t)i * size, value->text, size);
        else
            fl_cast(*items + (size_t)i * size, type->dtype, &value->as, value->dtype, 1);
    }
    return FL_OK;
}
