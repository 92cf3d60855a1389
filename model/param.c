#include "model/param.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/url_secrets.h"

const char *fl_param_kind_name(fl_param_kind kind)
{
    static const char *const names[] = { "bool",      "int",       "float",    "text",
                                         "path",      "choice",    "int list", "float list",
                                         "text list", "path list", "stages",   "jobs",
                                         "mapping",   "source",    "output",   "stage" };
    return names[kind];
}

static fl_status mismatch(const char *expected, const fl_value *value, fl_error *err)
{
    bool looks_like_a_list = value->text && value->text[0] == '(';
    return fl_fail(err, FL_ERR_JOB, "expected %s, got %s%s", expected, fl_value_summary(value).text,
                   looks_like_a_list ? "; write a list in square brackets" : "");
}

static bool is_in_range(const fl_param *param, double number)
{
    return (param->min == 0 && param->max == 0) || (number >= param->min && number <= param->max);
}

static fl_status check_range(const fl_param *param, const char *text, double number, fl_error *err)
{
    if (is_in_range(param, number))
        return FL_OK;
    bool is_low = number < param->min;
    return fl_fail(err, FL_ERR_JOB, "must be at %s %.16g, got %s", is_low ? "least" : "most",
                   is_low ? param->min : param->max, text);
}

static fl_status read_choice(const fl_param *param, const fl_value *value, int *out, fl_error *err)
{
    if (!fl_value_is_scalar(value))
        return mismatch("a name", value, err);
    fl_suggestion suggestion = { .typed = value->text };
    for (*out = 0; param->choices[*out]; ++*out) {
        if (strcasecmp(param->choices[*out], value->text) == 0)
            return FL_OK;
        fl_suggestion_offer(&suggestion, param->choices[*out]);
    }
    return fl_fail(err, FL_ERR_JOB, "'%s' is not one of its values; %s", value->text,
                   fl_suggestion_text(&suggestion).text);
}

static fl_status read_path(const fl_value *value, fl_arena *arena, const char **out, fl_error *err)
{
    if (!fl_value_is_scalar(value) || !*value->text)
        return mismatch("a path", value, err);
    const char *home = getenv("HOME");
    bool in_home = home && strncmp(value->text, "~/", 2) == 0;
    *out =
        in_home ? fl_arena_printf(arena, "%s%s", home, value->text + 1) : fl_url_conceal(value->text, arena);
    return *out ? FL_OK : fl_fail_memory(err);
}

static fl_status read_one(const fl_param *param, const fl_value *value, fl_arena *arena, void *out,
                          fl_error *err)
{
    switch (param->kind) {
    case FL_KIND_BOOL:
        return fl_value_as_bool(value, out) ? FL_OK : mismatch("true or false", value, err);
    case FL_KIND_INT:
    case FL_KIND_INTS:
        if (!fl_value_as_int(value, out))
            return mismatch("a whole number", value, err);
        return check_range(param, value->text, (double)*(int64_t *)out, err);
    case FL_KIND_FLOAT:
    case FL_KIND_FLOATS:
        if (!fl_value_as_float(value, out))
            return mismatch("a number", value, err);
        return check_range(param, value->text, *(double *)out, err);
    case FL_KIND_CHOICE:
        return read_choice(param, value, out, err);
    case FL_KIND_PATH:
    case FL_KIND_PATHS:
        return read_path(value, arena, out, err);
    default:
        *(const char **)out = value->text;
        return fl_value_is_scalar(value) ? FL_OK : mismatch("text", value, err);
    }
}

static fl_status check_count(const fl_param *param, const fl_value *value, int count, fl_error *err)
{
    int least = param->min_count, most = param->max_count;
    if (count >= least && (!most || count <= most))
        return FL_OK;
    const char *side = least == most ? "" : count < least ? "at least " : "at most ";
    return fl_fail(err, FL_ERR_JOB, "expected a list of %s%d, got %s", side, count < least ? least : most,
                   fl_value_summary(value).text);
}

static void store_list(fl_param_kind kind, int count, const void *values, void *out)
{
    if (kind == FL_KIND_INTS)
        *(fl_ints *)out = (fl_ints){ count, values };
    else if (kind == FL_KIND_FLOATS)
        *(fl_floats *)out = (fl_floats){ count, values };
    else
        *(fl_texts *)out = (fl_texts){ count, values };
}

static double number_at(const fl_param *param, const void *values, int i)
{
    return param->kind == FL_KIND_INTS ? (double)((const int64_t *)values)[i] : ((const double *)values)[i];
}

static fl_status check_order(const fl_param *param, const void *values, int count, fl_error *err)
{
    for (int i = 0; param->is_range && i + 1 < count; i += 2)
        if (number_at(param, values, i) > number_at(param, values, i + 1))
            return fl_fail(err, FL_ERR_JOB, "[%g, %g] is no range; give the lower bound first",
                           number_at(param, values, i), number_at(param, values, i + 1));
    return FL_OK;
}

static fl_status read_list(const fl_param *param, const fl_value *value, fl_arena *arena, void *out,
                           fl_error *err)
{
    bool is_list = value->kind == FL_VALUE_LIST;
    int count = is_list ? value->count : 1;
    fl_status status = check_count(param, value, count, err);
    if (status != FL_OK)
        return status;
    size_t size = param->kind == FL_KIND_INTS     ? sizeof(int64_t)
                  : param->kind == FL_KIND_FLOATS ? sizeof(double)
                                                  : sizeof(char *);
    void *values = fl_arena_new(arena, (size_t)count, size);
    if (!values)
        return fl_fail_memory(err);
    const fl_value *item = is_list ? value->first : value;
    for (int i = 0; i < count && status == FL_OK; i++, item = item->next)
        status = read_one(param, item, arena, (char *)values + (size_t)i * size, err);
    store_list(param->kind, count, values, out);
    return status == FL_OK ? check_order(param, values, count, err) : status;
}

fl_status fl_param_borrow(const fl_param *param, int count, const void *values, void *params, fl_error *err)
{
    for (int i = 0; i < count; i++) {
        double number = number_at(param, values, i);
        if (!isfinite(number))
            return fl_fail(err, FL_ERR_JOB, "expected finite numbers, and item %d is not", i);
        if (!is_in_range(param, number))
            return check_range(param, fl_number_text(number, DBL_DIG).text, number, err);
    }
    store_list(param->kind, count, values, (char *)params + param->offset);
    fl_status status = check_count(param, &(fl_value){ FL_VALUE_LIST, .count = count }, count, err);
    return status == FL_OK ? check_order(param, values, count, err) : status;
}

/* [[a, b], [c, d]] as [a, b, c, d]. Anything else is left for read_list() to judge. */
static const fl_value *unpair(const fl_value *value, fl_arena *arena)
{
    if (value->kind != FL_VALUE_LIST)
        return value;
    fl_value *flat = fl_value_add(arena, NULL, NULL, FL_VALUE_LIST);
    FL_EACH (pair, value) {
        if (pair->kind != FL_VALUE_LIST || pair->count != 2)
            return value;
        fl_value_add_copy(arena, flat, NULL, pair->first);
        fl_value_add_copy(arena, flat, NULL, pair->last);
    }
    return arena->failed ? NULL : flat;
}

fl_status fl_param_read(const fl_param *param, const fl_value *value, fl_arena *arena, void *params,
                        fl_error *err)
{
    void *field = (char *)params + param->offset;
    if (param->in_pairs && !(value = unpair(value, arena)))
        return fl_fail_memory(err);
    return param->kind >= FL_KIND_INTS ? read_list(param, value, arena, field, err)
                                       : read_one(param, value, arena, field, err);
}

static void hash_without_places(const char *name, fl_hash *hash)
{
    fl_error bare;
    size_t size = 0;
    const char *rest = name;
    while (rest && *rest && size + 1 < sizeof bare.message) {
        const char *end = strncmp(rest, " [at ", strlen(" [at ")) == 0 ? strchr(rest, ']') : NULL;
        if (!end)
            bare.message[size++] = *rest;
        rest = (end ? end : rest) + 1;
    }
    bare.message[size] = '\0';
    fl_hash_text(hash, rest && !*rest ? bare.message : name);
}

void fl_param_hash(const fl_param *param, const void *params, fl_hash *hash)
{
    if (param->incidental)
        return;
    const void *field = (const char *)params + param->offset;
    const fl_ints *ints = field;
    const fl_floats *floats = field;
    const fl_texts *texts = field;
    switch (param->kind) {
    case FL_KIND_BOOL:
        fl_hash_number(hash, *(const bool *)field);
        break;
    case FL_KIND_CHOICE:
        fl_hash_text(hash, param->choices[*(const int *)field]);
        break;
    case FL_KIND_INT:
    case FL_KIND_FLOAT:
        fl_hash_bytes(hash, field, sizeof(int64_t));
        break;
    case FL_KIND_TEXT:
        if (param->names_function)
            hash_without_places(*(const char *const *)field, hash);
        else
            fl_hash_text(hash, *(const char *const *)field);
        break;
    case FL_KIND_INTS:
        fl_hash_bytes(hash, ints->values, (size_t)ints->count * sizeof *ints->values);
        break;
    case FL_KIND_FLOATS:
        fl_hash_bytes(hash, floats->values, (size_t)floats->count * sizeof *floats->values);
        break;
    case FL_KIND_TEXTS:
        fl_hash_number(hash, texts->count);
        for (int i = 0; i < texts->count; i++)
            fl_hash_text(hash, texts->values[i]);
        break;
    default:
        break;
    }
}
