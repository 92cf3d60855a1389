#include "ops/policy/moves.h"

static fl_status trivial_augment_wide_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                            fl_context *context)
{
    static const fl_move_limits wide = {
        .shear = 0.99, .degrees = 135, .factor = 0.99, .translate_pixels = 32, .dropped_bits = 6
    };
    const fl_mover *self = state;
    const fl_policy_params *params = self->params;
    fl_move move = fl_draw_move(&context->random);
    int64_t bins = params->num_magnitude_bins, bin = fl_random_below(&context->random, bins);
    fl_status status = fl_begin_moves(self, in, out, context);
    return status == FL_OK ? fl_make_move(out, move, (fl_strength){ &wide, bin, bins }, self, context)
                           : status;
}

static const fl_param trivial_augment_wide_table[] = {
    FL_POLICY_BINS_PARAM,
    FL_POLICY_WARP_PARAMS,
    { 0 },
};

const fl_def fl_op_trivial_augment_wide = {
    .name = "trivial_augment_wide",
    .summary =
        "TrivialAugment: make one of 14 colour and geometry moves on a uint8 image, at a random strength.",
    .version = 1,
    .params = trivial_augment_wide_table,
    .bind = fl_bind_policy,
    .apply = trivial_augment_wide_apply,
    .random = true,
    .takes_frames = true,
};
