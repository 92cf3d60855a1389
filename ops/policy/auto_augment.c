/* The policies are those that Cubuk et al. found, in "AutoAugment" (2019). */
#include "ops/policy/moves.h"

enum {
    PAIRS = 25,
    BINS = 10
};

typedef struct chance {
    fl_move move;
    double prob;
    int bin;
} chance;

static const chance imagenet[PAIRS][2] = {
    { { FL_MOVE_POSTERIZE, 0.4, 8 }, { FL_MOVE_ROTATE, 0.6, 9 } },
    { { FL_MOVE_SOLARIZE, 0.6, 5 }, { FL_MOVE_AUTO_CONTRAST, 0.6 } },
    { { FL_MOVE_EQUALIZE, 0.8 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_POSTERIZE, 0.6, 7 }, { FL_MOVE_POSTERIZE, 0.6, 6 } },
    { { FL_MOVE_EQUALIZE, 0.4 }, { FL_MOVE_SOLARIZE, 0.2, 4 } },
    { { FL_MOVE_EQUALIZE, 0.4 }, { FL_MOVE_ROTATE, 0.8, 8 } },
    { { FL_MOVE_SOLARIZE, 0.6, 3 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_POSTERIZE, 0.8, 5 }, { FL_MOVE_EQUALIZE, 1.0 } },
    { { FL_MOVE_ROTATE, 0.2, 3 }, { FL_MOVE_SOLARIZE, 0.6, 8 } },
    { { FL_MOVE_EQUALIZE, 0.6 }, { FL_MOVE_POSTERIZE, 0.4, 6 } },
    { { FL_MOVE_ROTATE, 0.8, 8 }, { FL_MOVE_COLOR, 0.4, 0 } },
    { { FL_MOVE_ROTATE, 0.4, 9 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_EQUALIZE, 0.0 }, { FL_MOVE_EQUALIZE, 0.8 } },
    { { FL_MOVE_INVERT, 0.6 }, { FL_MOVE_EQUALIZE, 1.0 } },
    { { FL_MOVE_COLOR, 0.6, 4 }, { FL_MOVE_CONTRAST, 1.0, 8 } },
    { { FL_MOVE_ROTATE, 0.8, 8 }, { FL_MOVE_COLOR, 1.0, 2 } },
    { { FL_MOVE_COLOR, 0.8, 8 }, { FL_MOVE_SOLARIZE, 0.8, 7 } },
    { { FL_MOVE_SHARPNESS, 0.4, 7 }, { FL_MOVE_INVERT, 0.6 } },
    { { FL_MOVE_SHEAR_X, 0.6, 5 }, { FL_MOVE_EQUALIZE, 1.0 } },
    { { FL_MOVE_COLOR, 0.4, 0 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_EQUALIZE, 0.4 }, { FL_MOVE_SOLARIZE, 0.2, 4 } },
    { { FL_MOVE_SOLARIZE, 0.6, 5 }, { FL_MOVE_AUTO_CONTRAST, 0.6 } },
    { { FL_MOVE_INVERT, 0.6 }, { FL_MOVE_EQUALIZE, 1.0 } },
    { { FL_MOVE_COLOR, 0.6, 4 }, { FL_MOVE_CONTRAST, 1.0, 8 } },
    { { FL_MOVE_EQUALIZE, 0.8 }, { FL_MOVE_EQUALIZE, 0.6 } },
};

static const chance cifar10[PAIRS][2] = {
    { { FL_MOVE_INVERT, 0.1 }, { FL_MOVE_CONTRAST, 0.2, 6 } },
    { { FL_MOVE_ROTATE, 0.7, 2 }, { FL_MOVE_TRANSLATE_X, 0.3, 9 } },
    { { FL_MOVE_SHARPNESS, 0.8, 1 }, { FL_MOVE_SHARPNESS, 0.9, 3 } },
    { { FL_MOVE_SHEAR_Y, 0.5, 8 }, { FL_MOVE_TRANSLATE_Y, 0.7, 9 } },
    { { FL_MOVE_AUTO_CONTRAST, 0.5 }, { FL_MOVE_EQUALIZE, 0.9 } },
    { { FL_MOVE_SHEAR_Y, 0.2, 7 }, { FL_MOVE_POSTERIZE, 0.3, 7 } },
    { { FL_MOVE_COLOR, 0.4, 3 }, { FL_MOVE_BRIGHTNESS, 0.6, 7 } },
    { { FL_MOVE_SHARPNESS, 0.3, 9 }, { FL_MOVE_BRIGHTNESS, 0.7, 9 } },
    { { FL_MOVE_EQUALIZE, 0.6 }, { FL_MOVE_EQUALIZE, 0.5 } },
    { { FL_MOVE_CONTRAST, 0.6, 7 }, { FL_MOVE_SHARPNESS, 0.6, 5 } },
    { { FL_MOVE_COLOR, 0.7, 7 }, { FL_MOVE_TRANSLATE_X, 0.5, 8 } },
    { { FL_MOVE_EQUALIZE, 0.3 }, { FL_MOVE_AUTO_CONTRAST, 0.4 } },
    { { FL_MOVE_TRANSLATE_Y, 0.4, 3 }, { FL_MOVE_SHARPNESS, 0.2, 6 } },
    { { FL_MOVE_BRIGHTNESS, 0.9, 6 }, { FL_MOVE_COLOR, 0.2, 8 } },
    { { FL_MOVE_SOLARIZE, 0.5, 2 }, { FL_MOVE_INVERT, 0.0 } },
    { { FL_MOVE_EQUALIZE, 0.2 }, { FL_MOVE_AUTO_CONTRAST, 0.6 } },
    { { FL_MOVE_EQUALIZE, 0.2 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_COLOR, 0.9, 9 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_AUTO_CONTRAST, 0.8 }, { FL_MOVE_SOLARIZE, 0.2, 8 } },
    { { FL_MOVE_BRIGHTNESS, 0.1, 3 }, { FL_MOVE_COLOR, 0.7, 0 } },
    { { FL_MOVE_SOLARIZE, 0.4, 5 }, { FL_MOVE_AUTO_CONTRAST, 0.9 } },
    { { FL_MOVE_TRANSLATE_Y, 0.9, 9 }, { FL_MOVE_TRANSLATE_Y, 0.7, 9 } },
    { { FL_MOVE_AUTO_CONTRAST, 0.9 }, { FL_MOVE_SOLARIZE, 0.8, 3 } },
    { { FL_MOVE_EQUALIZE, 0.8 }, { FL_MOVE_INVERT, 0.1 } },
    { { FL_MOVE_TRANSLATE_Y, 0.7, 9 }, { FL_MOVE_AUTO_CONTRAST, 0.9 } },
};

static const chance svhn[PAIRS][2] = {
    { { FL_MOVE_SHEAR_X, 0.9, 4 }, { FL_MOVE_INVERT, 0.2 } },
    { { FL_MOVE_SHEAR_Y, 0.9, 8 }, { FL_MOVE_INVERT, 0.7 } },
    { { FL_MOVE_EQUALIZE, 0.6 }, { FL_MOVE_SOLARIZE, 0.6, 6 } },
    { { FL_MOVE_INVERT, 0.9 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_EQUALIZE, 0.6 }, { FL_MOVE_ROTATE, 0.9, 3 } },
    { { FL_MOVE_SHEAR_X, 0.9, 4 }, { FL_MOVE_AUTO_CONTRAST, 0.8 } },
    { { FL_MOVE_SHEAR_Y, 0.9, 8 }, { FL_MOVE_INVERT, 0.4 } },
    { { FL_MOVE_SHEAR_Y, 0.9, 5 }, { FL_MOVE_SOLARIZE, 0.2, 6 } },
    { { FL_MOVE_INVERT, 0.9 }, { FL_MOVE_AUTO_CONTRAST, 0.8 } },
    { { FL_MOVE_EQUALIZE, 0.6 }, { FL_MOVE_ROTATE, 0.9, 3 } },
    { { FL_MOVE_SHEAR_X, 0.9, 4 }, { FL_MOVE_SOLARIZE, 0.3, 3 } },
    { { FL_MOVE_SHEAR_Y, 0.8, 8 }, { FL_MOVE_INVERT, 0.7 } },
    { { FL_MOVE_EQUALIZE, 0.9 }, { FL_MOVE_TRANSLATE_Y, 0.6, 6 } },
    { { FL_MOVE_INVERT, 0.9 }, { FL_MOVE_EQUALIZE, 0.6 } },
    { { FL_MOVE_CONTRAST, 0.3, 3 }, { FL_MOVE_ROTATE, 0.8, 4 } },
    { { FL_MOVE_INVERT, 0.8 }, { FL_MOVE_TRANSLATE_Y, 0.0, 2 } },
    { { FL_MOVE_SHEAR_Y, 0.7, 6 }, { FL_MOVE_SOLARIZE, 0.4, 8 } },
    { { FL_MOVE_INVERT, 0.6 }, { FL_MOVE_ROTATE, 0.8, 4 } },
    { { FL_MOVE_SHEAR_Y, 0.3, 7 }, { FL_MOVE_TRANSLATE_X, 0.9, 3 } },
    { { FL_MOVE_SHEAR_X, 0.1, 6 }, { FL_MOVE_INVERT, 0.6 } },
    { { FL_MOVE_SOLARIZE, 0.7, 2 }, { FL_MOVE_TRANSLATE_Y, 0.6, 7 } },
    { { FL_MOVE_SHEAR_Y, 0.8, 4 }, { FL_MOVE_INVERT, 0.8 } },
    { { FL_MOVE_SHEAR_X, 0.7, 9 }, { FL_MOVE_TRANSLATE_Y, 0.8, 3 } },
    { { FL_MOVE_SHEAR_Y, 0.8, 5 }, { FL_MOVE_AUTO_CONTRAST, 0.7 } },
    { { FL_MOVE_SHEAR_X, 0.7, 2 }, { FL_MOVE_INVERT, 0.1 } },
};

static const char *const policy_names[] = { "imagenet", "cifar10", "svhn", NULL };
static const chance (*const policies[])[2] = { imagenet, cifar10, svhn };

static fl_status auto_augment_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const fl_mover *self = state;
    const fl_policy_params *params = self->params;
    const chance *pair = policies[params->policy][fl_random_below(&context->random, PAIRS)];
    fl_status status = fl_begin_moves(self, in, out, context);
    for (const chance *next = pair; next < pair + 2 && status == FL_OK; next++)
        if (fl_random_unit(&context->random) < next->prob)
            status = fl_make_move(out, next->move, (fl_strength){ &fl_usual_limits, next->bin, BINS }, self,
                                  context);
    return status;
}

static const fl_param auto_augment_table[] = {
    FL_PARAM(CHOICE, fl_policy_params, policy, .preset = "imagenet", .choices = policy_names,
             .help = "The dataset that the policy was learnt on."),
    FL_POLICY_WARP_PARAMS,
    { 0 },
};

const fl_def fl_op_auto_augment = {
    .name = "auto_augment",
    .summary = "AutoAugment: draw one of a policy's 25 pairs of moves, and make each by its chance, on a "
               "uint8 image.",
    .version = 1,
    .params = auto_augment_table,
    .bind = fl_bind_policy,
    .apply = auto_augment_apply,
    .random = true,
    .takes_frames = true,
};
