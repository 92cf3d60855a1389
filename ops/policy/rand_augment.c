#include "ops/policy/moves.h"

static fl_status rand_augment_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const fl_policy_params *params = state;
    if (params->magnitude >= params->num_magnitude_bins)
        return fl_fail(err, FL_ERR_JOB, "`magnitude` is %d; give one below `num_magnitude_bins`, which is %d",
                       (int)params->magnitude, (int)params->num_magnitude_bins);
    return fl_bind_policy(params, binding, err);
}

static fl_status rand_augment_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const fl_mover *self = state;
    const fl_policy_params *params = self->params;
    fl_strength strength = { &fl_usual_limits, params->magnitude, params->num_magnitude_bins };
    fl_status status = fl_begin_moves(self, in, out, context);
    for (int64_t i = 0; i < params->num_ops && status == FL_OK; i++)
        status = fl_make_move(out, fl_draw_move(&context->random), strength, self, context);
    return status;
}

static const fl_param rand_augment_table[] = {
    FL_PARAM(INT, fl_policy_params, num_ops, .preset = "2", .min = 0, .max = 100,
             .help = "How many moves to make, each drawn afresh."),
    FL_PARAM(INT, fl_policy_params, magnitude, .preset = "9", .min = 0, .max = 1000000,
             .help = "The strength of every move: a bin, counted from 0."),
    FL_POLICY_BINS_PARAM,
    FL_POLICY_WARP_PARAMS,
    { 0 },
};

const fl_def fl_op_rand_augment = {
    .name = "rand_augment",
    .summary = "RandAugment: make several of 14 colour and geometry moves on a uint8 image, at one strength.",
    .version = 1,
    .params = rand_augment_table,
    .bind = rand_augment_bind,
    .apply = rand_augment_apply,
    .random = true,
    .takes_frames = true,
};
