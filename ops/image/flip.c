#include "ops/image/flip.h"

const fl_param fl_random_flip_table[] = {
    FL_PARAM(FLOAT, fl_random_flip_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance that an image is flipped."),
    { 0 },
};

fl_status fl_flip(const fl_random_flip_params *chance, fl_direction direction, const fl_tensor *in,
                  fl_tensor *out, fl_context *context)
{
    fl_status status = fl_check_image(&in->type, &context->error);
    if (status != FL_OK)
        return status;
    if (!chance || fl_random_unit(&context->random) < chance->prob)
        return fl_view_flip(in, direction, out, context);
    *out = *in;
    return FL_OK;
}
