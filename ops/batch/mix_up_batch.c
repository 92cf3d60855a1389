#include "ops/batch/mixing.h"

typedef struct mix_up_batch_params {
    double alpha;
} mix_up_batch_params;

static fl_status check_blendable(const fl_type *images, fl_error *err)
{
    if (images->dtype == FL_U8 || images->dtype == FL_ANY_DTYPE || fl_dtype_is_float(images->dtype))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "expected uint8 or float images, got %s; add type_cast before it",
                   fl_type_text(images).text);
}

static fl_status mix_up_batch_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_mixing_bind(binding, err);
    return status == FL_OK ? fl_require(binding, check_blendable, err) : status;
}

static fl_status mix_up_batch_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const mix_up_batch_params *p = state;
    fl_mixing mixing;
    fl_status status = fl_mixing_start(&mixing, in, out, context);
    if (status != FL_OK)
        return status;
    double share = mixing.count > 1 ? fl_random_beta(&context->random, p->alpha) : 1;
    const char *images = in->data;
    size_t elements = mixing.image_length, size = elements * fl_dtype_size(in->type.dtype);
    for (int64_t i = 0; i < mixing.count; i++) {
        fl_pair pair = fl_mixing_pair(&mixing, i);
        fl_blend((char *)out->data + pair.own * size, images + pair.own * size, images + pair.partner * size,
                 share, in->type.dtype, elements);
        fl_mix_labels(&mixing, pair, share);
    }
    return FL_OK;
}

const fl_def fl_op_mix_up_batch = {
    .name = "mix_up_batch",
    .summary = "MixUp: after batch, blend each image and its one-hot label with those of another row, by one "
               "share for the whole batch. Images are uint8 or float, in any layout, and keep their type. "
               "Labels become float32.",
    .version = 1,
    .params = (const fl_param[]){ FL_PARAM_ALPHA(mix_up_batch_params), { 0 } },
    .bind = mix_up_batch_bind,
    .apply = mix_up_batch_apply,
    .needs_batch = true,
    .inputs = 2,
    .random = true,
};
