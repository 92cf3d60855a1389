#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct center_crop_params {
    fl_ints size;
    bool round_offset;
    fl_targets targets;
} center_crop_params;

static fl_status center_crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const center_crop_params *params = state;
    return fl_bind_change(binding, fl_size_given(params->size), err);
}

static int64_t offset_for(const center_crop_params *params, int64_t spare)
{
    /* Halves go to the even number, as with Python's round(), and an odd pixel of padding comes last. */
    if (params->round_offset)
        return spare / 2 + (spare % 4 == 3);
    /* Rounded down when negative too, which puts an odd pixel of padding at the top or left. */
    return (spare - (spare < 0)) / 2;
}

static fl_status center_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const fl_mover *self = state;
    const center_crop_params *params = self->params;
    fl_extent image = fl_extent_of(&in->type), size = fl_size_given(params->size);
    fl_box box = { offset_for(params, image.height - size.height),
                   offset_for(params, image.width - size.width), size.height, size.width };
    return fl_apply_change(&(fl_change){ .crop = &box }, &self->followers, in, out, context);
}

static const fl_param center_crop_table[] = {
    FL_SIZE_PARAM(center_crop_params, "[height, width], or one number for a square."),
    FL_PARAM(BOOL, center_crop_params, round_offset, .preset = "false",
             .help = "Where the margins cannot be equal, place the crop as torchvision does, and not as "
                     "MindSpore does. They differ by up to one pixel."),
    FL_TARGET_PARAMS(center_crop_params),
    { 0 },
};

const fl_def fl_op_center_crop = {
    .name = "center_crop",
    .summary = "Keep the middle of an image. A smaller image is padded with zeros.",
    .matches = "NumPy's slicing and padding, exactly",
    .version = 1,
    .params = center_crop_table,
    .bind = center_crop_bind,
    .apply = center_crop_apply,
    .amends = FL_AMENDS_CROP,
    .takes_frames = true,
};
