#include <string.h>

#include "base/names.h"
#include "model/op.h"
#include "pipeline/functions/call.h"

enum {
    EQUAL,
    NOT_EQUAL,
    LESS_THAN,
    AT_MOST,
    GREATER_THAN,
    AT_LEAST,
    COMPARISONS
};

typedef struct filter_params {
    fl_texts equal, not_equal, less_than, at_most, greater_than, at_least;
    int of_length;
    const char *function;
} filter_params;

typedef struct filter {
    fl_texts texts[COMPARISONS];
    long double *numbers[COMPARISONS]; /* Holds any int64, uint64 or double exactly. */
    bool of_length, of_text;
    fl_callee callee; /* Zeroed if it compares. */
    fl_group group;   /* Of the column that it compares. */
    int count;
} filter;

static bool is_text(const fl_type *type)
{
    return type->dtype == FL_STRING || (type->dtype == FL_U8 && type->rank == 1 && type->shape[0] != 1);
}

static long double number_at(const void *data, fl_dtype dtype)
{
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    } wide;
    fl_cast(&wide, fl_dtype_is_float(dtype) ? FL_F64 : dtype == FL_U64 ? FL_U64 : FL_I64, data, dtype, 1);
    return fl_dtype_is_float(dtype) ? (long double)wide.real
           : dtype == FL_U64        ? (long double)wide.natural
                                    : (long double)wide.integer;
}

static fl_status read_number(const char *text, fl_dtype dtype, long double *out, fl_error *err)
{
    const fl_value value = { FL_VALUE_PLAIN, .text = text };
    int64_t integer;
    double real, stored;
    bool truth;
    if (fl_value_as_bool(&value, &truth)) {
        *out = truth;
    } else if (!fl_dtype_is_float(dtype) && fl_value_as_int(&value, &integer)) {
        *out = (long double)integer;
    } else if (fl_value_as_float(&value, &real)) {
        /* Rounded as the column is, so that a stored 0.1 equals 0.1. */
        fl_dtype precision = fl_dtype_is_float(dtype) ? dtype : FL_F64;
        fl_cast(&stored, precision, &real, FL_F64, 1);
        *out = number_at(&stored, precision);
    } else {
        return fl_fail(err, FL_ERR_JOB,
                       "'%s' is no number, and the column is no text; choose one with `column`", text);
    }
    return FL_OK;
}

static fl_status check_input(const filter *self, const fl_type *type, fl_status refusal, fl_error *err)
{
    bool is_single = true;
    for (int axis = 0; axis < type->rank; axis++)
        is_single &= type->shape[axis] == 1 || type->shape[axis] == FL_ANY_SIZE;
    if (self->of_length && type->rank == 0)
        return fl_fail(err, refusal, "%s has no length; choose a list with `column`",
                       fl_type_text(type).text);
    if (!self->of_length && ((!is_single && !(self->of_text && type->dtype == FL_U8)) ||
                             type->dtype == FL_OPAQUE || (!self->of_text && type->dtype == FL_STRING)))
        return fl_fail(err, refusal,
                       "expected one value to compare, got %s; choose one with `column`, or use `of: length`",
                       fl_type_text(type).text);
    return FL_OK;
}

static fl_status bind_comparisons(filter *self, const fl_type *type, fl_arena *arena, fl_error *err)
{
    self->of_text = !self->of_length && is_text(type);
    fl_status status = check_input(self, type, FL_ERR_JOB, err);
    for (int kind = 0; kind < COMPARISONS && status == FL_OK; kind++) {
        const fl_texts *texts = &self->texts[kind];
        if (self->of_text && kind > NOT_EQUAL && texts->count > 0)
            return fl_fail(err, FL_ERR_JOB,
                           "%s is text or bytes, which can only be equal or not; choose another `column`, or "
                           "use `of: length`",
                           fl_type_text(type).text);
        self->numbers[kind] = fl_arena_new(arena, (size_t)texts->count, sizeof(long double));
        status = self->numbers[kind] ? FL_OK : fl_fail_memory(err);
        for (int i = 0; i < texts->count && !self->of_text && status == FL_OK; i++)
            status = read_number(texts->values[i], self->of_length ? FL_I64 : type->dtype,
                                 &self->numbers[kind][i], err);
    }
    return status;
}

static fl_status bind_function(filter *self, const char *name, fl_binding *binding, fl_error *err)
{
    fl_status status = FL_OK;
    for (int slot = 0; slot < binding->row->count && !binding->node->column && status == FL_OK; slot++)
        if (slot != binding->slots[0])
            status = fl_bind_input(binding, binding->row->columns[slot].name, err);
    self->count = binding->in.count;
    return status == FL_OK ? fl_callee_bind(&self->callee, name, &binding->in, 1, binding->environment, err)
                           : status;
}

static fl_status filter_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const filter_params *p = params;
    filter *self = fl_arena_new(&binding->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (filter){ { p->equal, p->not_equal, p->less_than, p->at_most, p->greater_than, p->at_least },
                      .of_length = p->of_length,
                      .count = 1 };
    binding->state = self;
    bool compares = false;
    for (int kind = 0; kind < COMPARISONS; kind++)
        compares |= self->texts[kind].count > 0;
    if (compares == (p->function != NULL))
        return fl_fail(err, FL_ERR_JOB,
                       "give either comparisons, such as {column: label, less_than: 10}, or a function");
    if (!compares)
        return bind_function(self, p->function, binding, err);
    self->group = fl_schema_firm_group(binding->row, binding->slots[0]);
    if (self->group.depth > 0 && !self->of_length)
        return fl_fail(err, FL_ERR_JOB, "column '%s' holds lists; use `of: length`, or a function",
                       binding->in.columns->name);
    fl_status status = fl_bind_group(binding, &self->group, err);
    self->count = binding->in.count;
    return status == FL_OK
               ? bind_comparisons(self, &binding->in.columns->type, &binding->environment->arena, err)
               : status;
}

static bool is_spelling_of(const char *text, const void *bytes, size_t length)
{
    fl_name_room room;
    for (fl_spelling each = FL_AS_WRITTEN; each < FL_SPELLINGS; each++) {
        const char *spelt = fl_spell(text, each, &room);
        if (strlen(spelt) == length && (length == 0 || memcmp(spelt, bytes, length) == 0))
            return true;
    }
    return false;
}

static bool any_holds(const filter *self, int kind, const fl_tensor *in, long double x)
{
    size_t length =
        self->of_text && in->type.dtype == FL_STRING && in->size > 0 ? strnlen(in->data, in->size) : in->size;
    for (int i = 0; i < self->texts[kind].count; i++) {
        const char *text = self->texts[kind].values[i];
        long double y = self->numbers[kind][i];
        bool holds[COMPARISONS] = { x == y, x == y, x<y, x <= y, x> y, x >= y };
        if (self->of_text ? is_spelling_of(text, in->data, length) : holds[kind])
            return true;
    }
    return false;
}

static fl_status compare(const filter *self, const fl_tensor *in, fl_context *context)
{
    if (fl_group_is_null(&self->group, in)) /* As in SQL, no comparison holds. */
        return FL_DROPPED;
    fl_status status = check_input(self, &in->type, FL_ERR_DATA, &context->error);
    if (status != FL_OK)
        return status;
    long double x = self->of_length ? (long double)fl_group_count(&self->group, in, self->group.depth)
                    : self->of_text ? 0
                                    : number_at(in->data, in->type.dtype);
    for (int kind = 0; kind < COMPARISONS; kind++)
        if (self->texts[kind].count > 0 && any_holds(self, kind, in, x) == (kind == NOT_EQUAL))
            return FL_DROPPED;
    return FL_OK;
}

static fl_status filter_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const filter *self = state;
    memcpy(out, in, (size_t)self->count * sizeof *in);
    if (!self->callee.function)
        return compare(self, in, context);
    fl_tensor verdict = { 0 };
    fl_status status = fl_callee_apply(&self->callee, in, &verdict, context);
    if (status != FL_OK)
        return status;
    if (fl_dtype_is_padded(verdict.type.dtype) || fl_type_elements(&verdict.type) != 1)
        return fl_fail(&context->error, FL_ERR_JOB,
                       "the function '%s' must give one truth value, and gave %s",
                       self->callee.function->name, fl_type_text(&verdict.type).text);
    return number_at(verdict.data, verdict.type.dtype) != 0 ? FL_OK : FL_DROPPED;
}

#define BOUND(name, text) FL_PARAM(TEXTS, filter_params, name, .min_count = 1, .max_count = 1, .help = (text))

const fl_def fl_op_filter = {
    .name = "filter",
    .summary = "Keep the rows for which every comparison on one column holds, or which a program's function "
               "accepts.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, filter_params, equal, .min_count = 1,
                     .help = "A number or text, or a list of them, that it must be."),
            FL_PARAM(TEXTS, filter_params, not_equal, .min_count = 1,
                     .help = "A number or text, or a list of them, that it must not be."),
            BOUND(less_than, "A number that it must be below."),
            BOUND(at_most, "The highest number that it may be."),
            BOUND(greater_than, "A number that it must be above."),
            BOUND(at_least, "The lowest number that it may be."),
            FL_PARAM_AT(CHOICE, filter_params, "of", of_length, .preset = "value",
                        .choices = (const char *const[]){ "value", "length", NULL },
                        .help = "What is compared: the column's one value, or its first dimension or "
                                "outermost list's length."),
            FL_PARAM(TEXT, filter_params, function, .names_function = true,
                     .help = "A name given to fl_job_add_function(). It gets `column`, or else every column, "
                             "and gives a bool."),
            { 0 },
        },
    .bind = filter_bind,
    .apply = filter_apply,
    .drops = true,
};
