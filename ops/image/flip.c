/* The flips in both directions, always or by chance. */
#include "ops/geometry/change.h"

typedef struct flip_params {
    double prob; /* Only the random ones have it. */
    fl_targets targets;
} flip_params;

static fl_status flip_bind(const void *params, fl_binding *binding, fl_error *err)
{
    /* Under an orientation that swaps the axes, a viewer would show the other flip. */
    fl_column_lose_original(binding->out.columns);
    return fl_bind_change(binding, fl_bound_extent(binding), err);
}

/* Unflipped targets are still checked and clipped, so that the draw does not decide if a row is bad. */
static fl_status flip(const fl_mover *self, fl_direction direction, const fl_tensor *in, fl_tensor *out,
                      fl_context *context)
{
    const flip_params *params = self->params;
    bool flips = !self->node->def->random || fl_random_unit(&context->random) < params->prob;
    return fl_apply_change(&(fl_change){ .flip = flips ? &direction : NULL }, &self->followers, in, out,
                           context);
}

static fl_status flip_across(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return flip(state, FL_HORIZONTAL, in, out, context);
}

static fl_status flip_down(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return flip(state, FL_VERTICAL, in, out, context);
}

static const fl_param flip_table[] = {
    FL_TARGET_PARAMS(flip_params),
    { 0 },
};

static const fl_param random_flip_table[] = {
    FL_PARAM(FLOAT, flip_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance that an image is flipped."),
    FL_TARGET_PARAMS(flip_params),
    { 0 },
};

const fl_def fl_op_horizontal_flip = {
    .name = "horizontal_flip",
    .summary = "Mirror an image left to right.",
    .matches = "numpy.flip, exactly",
    .version = 1,
    .params = flip_table,
    .bind = flip_bind,
    .apply = flip_across,
    .amends = FL_AMENDS_FLIP,
    .takes_frames = true,
};

const fl_def fl_op_vertical_flip = {
    .name = "vertical_flip",
    .summary = "Mirror an image top to bottom.",
    .matches = "numpy.flip, exactly",
    .version = 1,
    .params = flip_table,
    .bind = flip_bind,
    .apply = flip_down,
    .amends = FL_AMENDS_FLIP,
    .takes_frames = true,
};

const fl_def fl_op_random_horizontal_flip = {
    .name = "random_horizontal_flip",
    .summary = "Mirror an image left to right, by chance.",
    .version = 1,
    .params = random_flip_table,
    .bind = flip_bind,
    .apply = flip_across,
    .random = true,
    .amends = FL_AMENDS_FLIP,
    .takes_frames = true,
};

const fl_def fl_op_random_vertical_flip = {
    .name = "random_vertical_flip",
    .summary = "Mirror an image top to bottom, by chance.",
    .version = 1,
    .params = random_flip_table,
    .bind = flip_bind,
    .apply = flip_down,
    .random = true,
    .amends = FL_AMENDS_FLIP,
    .takes_frames = true,
};
