#include "ops/image/flip.h"

const fl_param fl_flip_table[] = {
    FL_TARGET_PARAMS(fl_flip_params),
    { 0 },
};

const fl_param fl_random_flip_table[] = {
    FL_PARAM(FLOAT, fl_flip_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance that an image is flipped."),
    FL_TARGET_PARAMS(fl_flip_params),
    { 0 },
};

fl_status fl_flip_bind(const void *params, fl_binding *binding, fl_error *err)
{
    /* Under an orientation that swaps the axes, a viewer would show the other flip. */
    fl_column_lose_original(binding->out.columns);
    return fl_bind_change(binding, &((const fl_flip_params *)params)->targets, fl_bound_extent(binding), err);
}

/* With no direction, the targets are still checked and clipped: the draw must not decide if a row is bad. */
static fl_status flip(const fl_flip_params *params, const fl_direction *direction, const fl_tensor *in,
                      fl_tensor *out, fl_context *context)
{
    fl_status status = fl_check_image(&in->type, &context->error);
    return status == FL_OK
               ? fl_apply_change(&(fl_change){ .flip = direction }, &params->targets, in, out, context)
               : status;
}

fl_status fl_flip(const fl_flip_params *params, fl_direction direction, const fl_tensor *in, fl_tensor *out,
                  fl_context *context)
{
    return flip(params, &direction, in, out, context);
}

fl_status fl_flip_by_chance(const fl_flip_params *params, fl_direction direction, const fl_tensor *in,
                            fl_tensor *out, fl_context *context)
{
    return flip(params, fl_random_unit(&context->random) < params->prob ? &direction : NULL, in, out,
                context);
}
