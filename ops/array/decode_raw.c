#include <inttypes.h>
#include <string.h>

#include "formats/tensor_proto.h"
#include "ops/array/shapes.h"

typedef struct decode_raw_params {
    int data_type;
    fl_ints shape;
    bool little_endian;
} decode_raw_params;

static fl_status decode_raw_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    const decode_raw_params *p = state;
    fl_dtype dtype = (fl_dtype)p->data_type;
    bool is_string = in->dtype == FL_STRING;
    int64_t size = (int64_t)fl_dtype_size(dtype), bytes = FL_ANY_SIZE;
    if (size == 0)
        return fl_fail(err, FL_ERR_DATA, "it gives numbers; choose a numeric `data_type`");
    if (!is_string &&
        (in->rank == 0 || (in->dtype != FL_U8 && in->dtype != FL_I8 && in->dtype != FL_ANY_DTYPE)))
        return fl_fail(err, FL_ERR_DATA, "expected bytes, got %s; choose them with `column`",
                       fl_type_text(in).text);
    bool is_vague = in->rank == FL_ANY_RANK || in->dtype == FL_ANY_DTYPE;
    if (!is_vague && !is_string)
        bytes = in->shape[in->rank - 1];
    else if (is_string && in->item_size > 0)
        bytes = (int64_t)in->item_size;
    if (bytes != FL_ANY_SIZE && bytes % size != 0)
        return fl_fail(err, FL_ERR_DATA, "%" PRId64 " bytes are no whole number of %s; check `data_type`",
                       bytes, fl_dtype_name(dtype));

    fl_type array = { dtype, 1, { bytes == FL_ANY_SIZE ? bytes : bytes / size } };
    fl_status status = fl_reshape_type(&array, p->shape, err);
    out->dtype = dtype;
    out->item_size = 0;
    if (status != FL_OK || is_vague) {
        out->rank = FL_ANY_RANK;
        return status;
    }
    int leading = in->rank - !is_string;
    status = fl_set_rank(out, leading + array.rank, err);
    for (int i = 0; i < array.rank && status == FL_OK; i++)
        out->shape[leading + i] = array.shape[i];
    return status;
}

static fl_status decode_raw_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_by_rule(decode_raw_type, binding, err);
}

/* Of several byte strings, only the first is looked at. */
static bool is_serialized_tensor(const fl_tensor *in)
{
    const uint8_t *bytes = in->data;
    const fl_type *type = &in->type;
    if (in->size == 0 || (type->dtype != FL_STRING && type->rank == 0))
        return false;
    size_t size = type->dtype == FL_STRING ? type->item_size : (size_t)type->shape[type->rank - 1];
    return fl_tensor_proto_is_evident((fl_span){ bytes, bytes + size });
}

static fl_status decode_raw_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const decode_raw_params *p = state;
    if (is_serialized_tensor(in))
        return fl_fail(&context->error, FL_ERR_JOB,
                       "these bytes are from TensorFlow's serialize_tensor, and start with a header; use "
                       "parse_tensor in its place");
    /* The rule reads a width of 0 as unknown, so empty strings are given to it as uint8[..., 0]. */
    fl_tensor bytes = *in;
    fl_status status = FL_OK;
    if (in->type.dtype == FL_STRING && in->type.item_size == 0) {
        bytes.type.dtype = FL_U8;
        status = fl_set_rank(&bytes.type, in->type.rank + 1, &context->error);
        if (status == FL_OK)
            bytes.type.shape[in->type.rank] = 0;
    }
    /* The bytes may lie at any address, so they are copied even where they need no change. */
    if (status == FL_OK)
        status = fl_output_by_rule(decode_raw_type, state, &bytes, out, context);
    if (status != FL_OK || out->size == 0)
        return status;
    const uint8_t *from = in->data;
    uint8_t *to = out->data;
    size_t last_byte = fl_dtype_size(out->type.dtype) - 1;
    if (out->type.dtype == FL_BOOL)
        fl_cast(to, FL_BOOL, from, FL_U8, out->size);
    else if (p->little_endian == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__))
        memcpy(to, from, out->size);
    else
        for (size_t i = 0; i < out->size; i++)
            to[i] = from[i ^ last_byte];
    return FL_OK;
}

const fl_def fl_op_decode_raw = {
    .name = "decode_raw",
    .summary = "Read the array that some bytes hold, as written by NumPy's tobytes. It takes each string, or "
               "the last dimension of a uint8 column.",
    .matches = "np.frombuffer and np.reshape, exactly",
    .version = 2,
    .params =
        (const fl_param[]){
            FL_PARAM(CHOICE, decode_raw_params, data_type, .required = true, .choices = fl_dtype_names,
                     .help = "The type of the elements."),
            FL_PARAM_SHAPE(decode_raw_params, shape, .preset = "[-1]", .min = -1,
                           .help = "The array's sizes. One may be -1, for what is left."),
            FL_PARAM(BOOL, decode_raw_params, little_endian, .preset = "true",
                     .help = "Whether the lowest byte of each element comes first."),
            { 0 },
        },
    .bind = decode_raw_bind,
    .apply = decode_raw_apply,
    .general = true,
};
