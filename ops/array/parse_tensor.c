#include "formats/tensor_proto.h"
#include "ops/array/shapes.h"

static fl_status check_input(const fl_type *type, fl_error *err)
{
    bool is_one = type->rank <= 0 || (type->rank == 1 && type->shape[0] <= 1);
    bool may_be_bytes = type->dtype == FL_U8 || type->dtype == FL_I8 || type->dtype == FL_ANY_DTYPE;
    if (type->dtype == FL_STRING ? is_one : may_be_bytes && type->rank <= 1)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "expected the bytes of one tensor, got %s; choose them with `column`",
                   fl_type_text(type).text);
}

static fl_status parse_tensor_bind(const void *params, fl_binding *binding, fl_error *err)
{
    if (binding->in.batch_rank > 0)
        return fl_fail(err, FL_ERR_JOB, "it reads one tensor; move it before batch");
    binding->out.columns->type = (fl_type){ FL_ANY_DTYPE, FL_ANY_RANK };
    fl_column_forget_pixels(binding->out.columns);
    return fl_require(binding, check_input, err);
}

static fl_status parse_tensor_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const uint8_t *bytes = in->data;
    fl_error *err = &context->error;
    fl_tensor_proto tensor;
    fl_status status = fl_tensor_proto_open((fl_span){ bytes, bytes + in->size }, &tensor, err);
    /* A few bytes can ask for one value to fill any shape. */
    if (status == FL_OK)
        status = fl_check_growth(&in->type, &tensor.type, err);
    if (status == FL_OK)
        status = fl_output(context, out, &tensor.type);
    return status == FL_OK ? fl_tensor_proto_read(&tensor, out->data, err) : status;
}

const fl_def fl_op_parse_tensor = {
    .name = "parse_tensor",
    .summary = "Read the array that TensorFlow's tf.io.serialize_tensor wrote, with its own type and shape.",
    .matches = "tf.io.parse_tensor, exactly",
    .version = 1,
    .bind = parse_tensor_bind,
    .apply = parse_tensor_apply,
    .general = true,
};
