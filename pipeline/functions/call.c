#include "pipeline/functions/call.h"

#include <string.h>

#include "model/annotation.h"
#include "pipeline/handoff.h"

fl_status fl_callee_bind(fl_callee *callee, const char *name, const fl_schema *inputs, int outputs,
                         fl_environment *environment, fl_error *err)
{
    const fl_function *function = environment->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->older;
    if (!function)
        return fl_fail(err, FL_ERR_JOB, "the program has added no function '%s'; see fl_job_add_function()",
                       name);
    uint64_t key = fl_callee_key(environment->seed, environment->calls++);
    *callee = (fl_callee){ function, environment->enclosure, key, *inputs, outputs };
    return FL_OK;
}

static fl_status refuse_count(const fl_call *call, const char *given)
{
    return fl_fail(&call->context->error, FL_ERR_JOB,
                   "the function '%s' gave %s outputs than the %d expected; name a column for each",
                   call->callee->function->name, given, call->callee->outputs);
}

fl_status fl_call_run(fl_call *call, const fl_tensor *in)
{
    static const fl_schema no_columns;
    const fl_callee *callee = call->callee;
    fl_error *err = &call->context->error;
    call->inputs = fl_handoff_loan(in, in ? &callee->inputs : &no_columns, &call->context->scratch);
    if (!call->inputs)
        return fl_fail_memory(err);
    err->message[0] = '\0';
    fl_enclosure *before = fl_enclosure_swap(callee->enclosure);
    fl_status status = callee->function->callback(call, callee->function->user);
    fl_enclosure_swap(before);
    /* Ahead of the function's own failure, which `on_error` might skip. */
    if (fl_enclosure_status(callee->enclosure, err) != FL_OK)
        return FL_ERR_JOB;
    if (status == FL_OK)
        return call->given == callee->outputs ? FL_OK : refuse_count(call, "fewer");
    if (status == FL_END && call->may_end)
        return FL_END;
    if (status > 0 || !err->message[0])
        fl_error_set(err, "the function '%s' returned %d", callee->function->name, status);
    return status > 0 ? FL_ERR_USAGE : status;
}

fl_status fl_callee_apply(const fl_callee *callee, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return fl_call_run(&(fl_call){ callee,
                                   context,
                                   out,
                                   { -1, -1 },
                                   context->row_key,
                                   .is_changed = context->row ? &context->row->changed : NULL },
                       in);
}

fl_status fl_callee_make_row(const fl_callee *callee, const fl_request *request, bool may_end, fl_row *row,
                             fl_context *context)
{
    fl_place place = request->place;
    uint64_t row_key = fl_key(fl_key((uint64_t)place.epoch, (uint64_t)place.index), request->copy);
    return fl_call_run(
        &(fl_call){ callee, context, row->columns, place, row_key, may_end, .is_changed = &row->changed },
        NULL);
}

fl_status fl_callee_ask(const fl_callee *callee, const fl_request *request, fl_tensor *out,
                        fl_context *context)
{
    return fl_callee_make_row(callee, request, false, &(fl_row){ .columns = out }, context);
}

fl_status fl_callee_ask_number(const fl_callee *callee, fl_place place, int64_t *number, fl_context *context)
{
    fl_tensor given[2] = { 0 };
    fl_status status = fl_callee_ask(callee, &(fl_request){ place }, given, context);
    if (status != FL_OK)
        return status == FL_ERR_DATA ? FL_ERR_USAGE : status;
    for (int i = 0; i < callee->outputs; i++) {
        if (!fl_dtype_is_integer(given[i].type.dtype) || fl_type_elements(&given[i].type) != 1)
            return fl_fail(&context->error, FL_ERR_USAGE,
                           "the function '%s' must give one whole number, and gave %s",
                           callee->function->name, fl_type_text(&given[i].type).text);
        fl_cast(&number[i], FL_I64, given[i].data, given[i].type.dtype, 1);
    }
    return FL_OK;
}

fl_status fl_schema_of_results(fl_texts names, const fl_schema *inputs, fl_arena *arena, fl_schema *out,
                               fl_error *err)
{
    fl_lineage lineage = { .is_opaque = true };
    for (int i = 0; i < inputs->count; i++)
        fl_lineage_join(&lineage, inputs->columns[i].lineage);
    fl_status status = fl_schema_of_names(names, arena, out, err);
    for (int i = 0; i < out->count && status == FL_OK; i++)
        status = fl_column_set_lineage(&out->columns[i], lineage, arena, err);
    fl_schema_keep_annotations(inputs, out);
    return status;
}

fl_status fl_schema_of_names(fl_texts names, fl_arena *arena, fl_schema *out, fl_error *err)
{
    fl_status status = FL_OK;
    out->count = 0;
    for (int i = 0; i < names.count && status == FL_OK; i++)
        status = fl_schema_add(out, arena, names.values[i], &(fl_type){ FL_ANY_DTYPE, FL_ANY_RANK }, err);
    return status;
}

const fl_batch *fl_call_inputs(const fl_call *call)
{
    return call->inputs;
}

const fl_batch *fl_call_row(const fl_call *call, int64_t row)
{
    return row >= 0 && row < call->row_count ? call->rows[row] : NULL;
}

int fl_call_lane(const fl_call *call)
{
    return call->lane - 1;
}

int64_t fl_call_epoch(const fl_call *call)
{
    return call->place.epoch;
}

int64_t fl_call_index(const fl_call *call)
{
    return call->place.index;
}

uint64_t fl_call_seed(const fl_call *call)
{
    return fl_key(call->callee->key, call->row_key);
}

static fl_status add_output(fl_call *call, fl_type type, const int64_t *shape, void **data)
{
    fl_error *err = &call->context->error;
    *data = NULL;
    if (call->given == call->callee->outputs)
        return refuse_count(call, "more");
    if (type.rank < 0 || type.rank > FL_MAX_RANK)
        return fl_fail(err, FL_ERR_DATA, "an output has %d dimensions, and the limit is %d", type.rank,
                       FL_MAX_RANK);
    for (int axis = 0; axis < type.rank; axis++)
        if ((type.shape[axis] = shape[axis]) < 0)
            return fl_fail(err, FL_ERR_USAGE, "an output has a negative size");
    fl_tensor *out = &call->out[call->given];
    fl_status status = fl_output(call->context, out, &type);
    if (status == FL_OK) {
        *data = out->data;
        call->given++;
    }
    return status;
}

static fl_status add_padded(fl_call *call, fl_type type, int ndim, const int64_t *shape, void **data)
{
    *data = NULL;
    if (ndim < 1 || shape[ndim - 1] < 0)
        return fl_fail(&call->context->error, FL_ERR_USAGE,
                       "%s needs a last dimension, for the bytes of each %s",
                       type.dtype == FL_STRING ? "text" : "an opaque output", fl_dtype_name(type.dtype));
    type.rank = ndim - 1;
    type.item_size = (size_t)shape[ndim - 1];
    return add_output(call, type, shape, data);
}

fl_status fl_call_output(fl_call *call, DLDataType type, int ndim, const int64_t *shape, void **data)
{
    fl_dtype dtype = fl_handoff_dtype(type);
    *data = NULL;
    if (dtype == FL_ANY_DTYPE)
        return fl_fail(&call->context->error, FL_ERR_USAGE,
                       "no column can have DLPack's type %d with %d bits and %d lanes", type.code, type.bits,
                       type.lanes);
    return dtype == FL_OPAQUE ? add_padded(call, (fl_type){ dtype }, ndim, shape, data)
                              : add_output(call, (fl_type){ dtype, ndim }, shape, data);
}

fl_status fl_call_output_text(fl_call *call, int ndim, const int64_t *shape, void **data)
{
    return add_padded(call, (fl_type){ FL_STRING }, ndim, shape, data);
}

fl_status fl_call_output_bytes(fl_call *call, int ndim, const int64_t *shape, void **data)
{
    return add_padded(call, (fl_type){ FL_STRING, .is_bytes = true }, ndim, shape, data);
}

fl_status fl_call_fail(fl_call *call, fl_status status, const char *message)
{
    return fl_call_fail_with_token(call, status, message, 0);
}

fl_status fl_call_fail_with_token(fl_call *call, fl_status status, const char *message, uint64_t token)
{
    fl_error_set(&call->context->error, "%s", message);
    call->context->error.token = token;
    return status;
}

void fl_call_keep_from_cache(fl_call *call)
{
    if (call->is_changed)
        *call->is_changed = true;
}

void *fl_call_local(fl_call *call, size_t size, void (*cleanup)(void *local))
{
    return fl_context_local(call->context, call->callee->function, size, cleanup);
}
