#include <inttypes.h>
#include <string.h>

#include "model/op.h"

typedef struct one_hot_params {
    int64_t num_classes;
    double smoothing_rate;
    int batch_rank; /* Set by bind(). */
} one_hot_params;

static fl_status output_type(const one_hot_params *p, const fl_type *in, fl_type *out, fl_status refusal,
                             fl_error *err)
{
    if ((in->dtype != FL_ANY_DTYPE && !fl_dtype_is_integer(in->dtype)) || in->rank == FL_MAX_RANK)
        return fl_fail(err, refusal, "expected integer labels, got %s; choose them with `column`",
                       fl_type_text(in).text);
    *out = *in;
    if (p->smoothing_rate > 0)
        out->dtype = FL_F64;
    /* A label stored as a list of one, as TFRecord has it, counts as a scalar. */
    int64_t last = in->rank > p->batch_rank ? in->shape[in->rank - 1] : 0;
    if (in->rank == FL_ANY_RANK || last == FL_ANY_SIZE) {
        out->rank = FL_ANY_RANK;
    } else {
        out->rank += last != 1;
        out->shape[out->rank - 1] = p->num_classes;
    }
    return FL_OK;
}

static fl_status one_hot_bind(const void *params, fl_binding *binding, fl_error *err)
{
    one_hot_params *state = binding->own;
    *state = *(const one_hot_params *)params;
    state->batch_rank = binding->in.batch_rank;
    return output_type(state, &binding->in.columns->type, &binding->out.columns->type, FL_ERR_JOB, err);
}

static fl_status one_hot_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const one_hot_params *p = state;
    fl_type type;
    fl_status status = output_type(p, &in->type, &type, FL_ERR_DATA, &context->error);
    size_t count = fl_type_elements(&in->type);
    /* Labels are checked first, so that a wrong column is refused before it can ask for gigabytes. */
    int64_t *labels = status == FL_OK ? fl_arena_new(&context->scratch, count, sizeof *labels) : NULL;
    if (!labels)
        return status == FL_OK ? fl_fail_memory(&context->error) : status;
    fl_cast(labels, FL_I64, in->data, in->type.dtype, count);
    for (size_t i = 0; i < count; i++) {
        if (labels[i] < 0 || labels[i] >= p->num_classes)
            return fl_fail(&context->error, FL_ERR_DATA,
                           "the label %" PRId64 " is not from 0 to %" PRId64
                           "; check num_classes and `column`",
                           labels[i], p->num_classes - 1);
    }
    status = fl_output(context, out, &type);
    if (status != FL_OK)
        return status;

    double cold = p->smoothing_rate / (double)p->num_classes, hot = 1 - p->smoothing_rate + cold;
    size_t size = fl_dtype_size(type.dtype), classes = (size_t)p->num_classes;
    memset(out->data, 0, out->size);
    for (size_t i = 0; cold > 0 && i < count * classes; i++)
        ((double *)out->data)[i] = cold;
    for (size_t i = 0; i < count; i++)
        fl_cast((char *)out->data + (i * classes + (size_t)labels[i]) * size, type.dtype, &hot, FL_F64, 1);
    return FL_OK;
}

const fl_def fl_op_one_hot = {
    .name = "one_hot",
    .summary = "Turn each label into a vector with a 1 at its class. It keeps the label's type; with "
               "smoothing it is float64.",
    .matches = "Rows of np.eye, exactly; with smoothing, to within rounding",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, one_hot_params, num_classes, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "The vector's length."),
            FL_PARAM(FLOAT, one_hot_params, smoothing_rate, .preset = "0", .max = 1,
                     .help = "The share spread evenly over all classes."),
            { 0 },
        },
    .state_size = sizeof(one_hot_params),
    .bind = one_hot_bind,
    .apply = one_hot_apply,
    .general = true,
};
