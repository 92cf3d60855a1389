/* The moves that the augmentation policies choose from, each at a strength from a scale of bins. */
#pragma once

#include "ops/geometry/change.h"

typedef enum fl_move {
    FL_MOVE_IDENTITY,
    FL_MOVE_SHEAR_X,
    FL_MOVE_SHEAR_Y,
    FL_MOVE_TRANSLATE_X,
    FL_MOVE_TRANSLATE_Y,
    FL_MOVE_ROTATE,
    FL_MOVE_BRIGHTNESS,
    FL_MOVE_COLOR,
    FL_MOVE_CONTRAST,
    FL_MOVE_SHARPNESS,
    FL_MOVE_POSTERIZE,
    FL_MOVE_SOLARIZE,
    FL_MOVE_AUTO_CONTRAST,
    FL_MOVE_EQUALIZE,
    FL_MOVE_INVERT /* Last, because only auto_augment uses it. */
} fl_move;

/* How far the moves go in the last bin. */
typedef struct fl_move_limits {
    double shear, degrees, factor;
    double translate_pixels, translate_share; /* They add up. The share is of the image's side. */
    int dropped_bits;
} fl_move_limits;

/* AutoAugment's, which RandAugment took over. */
extern const fl_move_limits fl_usual_limits;

/* The parameters of all three policies. Each lists its own in its table. */
typedef struct fl_policy_params {
    int policy;
    int64_t num_ops, magnitude, num_magnitude_bins;
    int interpolation;
    fl_ints fill_value;
    fl_targets targets;
} fl_policy_params;

extern const char *const fl_policy_interpolations[];

#define FL_POLICY_BINS_PARAM                                                                                 \
    FL_PARAM(INT, fl_policy_params, num_magnitude_bins, .preset = "31", .min = 2, .max = 1000000,            \
             .help = "How many strengths there are, evenly spaced from none to the most.")

#define FL_POLICY_WARP_PARAMS                                                                                \
    FL_PARAM(CHOICE, fl_policy_params, interpolation, .preset = "nearest",                                   \
             .choices = fl_policy_interpolations, .help = "The filter for rotating and shearing."),          \
        FL_FILL_PARAM(fl_policy_params, "The colour of what rotating, shearing and translating uncover: "    \
                                        "one value, or one for each channel."),                              \
        FL_ADDED_TARGET_PARAMS(fl_policy_params)

/* It serves as a definition's `bind`, and makes the state an fl_mover. */
FL_NODISCARD fl_status fl_bind_policy(const void *params, fl_binding *binding, fl_error *err);

typedef struct fl_strength {
    const fl_move_limits *limits;
    int64_t bin, bins;
} fl_strength;

/* Any but FL_MOVE_INVERT, with equal chances. */
static inline fl_move fl_draw_move(fl_random *random)
{
    return (fl_move)fl_random_below(random, FL_MOVE_INVERT);
}

/* Start `out` as the inputs, with the annotations checked and clipped, whatever moves are then drawn. */
FL_NODISCARD fl_status fl_begin_moves(const fl_mover *policy, const fl_tensor *in, fl_tensor *out,
                                      fl_context *context);

/* Replace those `columns`, which may be and may be left pending. A move that has two directions draws one. */
FL_NODISCARD fl_status fl_make_move(fl_tensor *columns, fl_move move, fl_strength strength,
                                    const fl_mover *policy, fl_context *context);
