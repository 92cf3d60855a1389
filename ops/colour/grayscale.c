#include "ops/checks.h"
#include "ops/colour/adjust.h"

typedef struct grayscale_params {
    int64_t num_output_channels;
} grayscale_params;

static fl_status grayscale_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const grayscale_params *params = state;
    if (params->num_output_channels == 2)
        return fl_fail(err, FL_ERR_JOB, "`num_output_channels` is 2; give 1 or 3");
    fl_status status = fl_bind_colour_image(params, binding, err);
    fl_extent extent = fl_bound_extent(binding);
    binding->out.columns[0].type =
        (fl_type){ FL_U8, 3, { extent.height, extent.width, params->num_output_channels } };
    return status;
}

static fl_status grayscale_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const grayscale_params *params = state;
    return fl_make_grey(in, params->num_output_channels, out, context);
}

static const fl_param grayscale_table[] = {
    FL_PARAM(INT, grayscale_params, num_output_channels, .preset = "1", .min = 1, .max = 3,
             .help = "1 gives [H, W, 1], and 3 gives three equal channels."),
    { 0 },
};

const fl_def fl_op_grayscale = {
    .name = "grayscale",
    .summary = "0.299 R + 0.587 G + 0.114 B, for a uint8 image. A grey image keeps its values.",
    .matches = "Pillow's convert(\"L\"), exactly",
    .version = 1,
    .params = grayscale_table,
    .bind = grayscale_bind,
    .apply = grayscale_apply,
    .takes_frames = true,
};
