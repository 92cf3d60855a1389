#include <string.h>

#include "base/numbers.h"
#include "ops/colour/patches.h"

typedef struct cut_out_params {
    int64_t length, num_patches;
    bool is_hwc;
} cut_out_params;

static const char *layout_fix(bool is_hwc)
{
    return is_hwc ? "set `is_hwc: false`" : "set `is_hwc: true`";
}

static fl_status cut_out_bind(const void *state, fl_binding *binding, fl_error *err)
{
    bool is_hwc = ((const cut_out_params *)state)->is_hwc;
    return fl_bind_canvas(binding, is_hwc, layout_fix(is_hwc), err);
}

static void blank_square(const fl_canvas *canvas, int64_t length, fl_random *random)
{
    int64_t top = fl_random_below(random, canvas->extent.height) - length / 2;
    int64_t left = fl_random_below(random, canvas->extent.width) - length / 2;
    int64_t bottom = FL_MIN(top + length, canvas->extent.height),
            right = FL_MIN(left + length, canvas->extent.width);
    left = FL_MAX(left, 0);
    for (int64_t plane = 0; plane < canvas->planes; plane++)
        for (int64_t y = FL_MAX(top, 0); y < bottom; y++)
            memset(fl_canvas_at(canvas, plane, y, left), 0, (size_t)(right - left) * canvas->pixel_size);
}

static fl_status cut_out_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const cut_out_params *params = state;
    fl_canvas canvas;
    fl_status status =
        fl_check_canvas(&in->type, params->is_hwc, layout_fix(params->is_hwc), &context->error);
    if (status == FL_OK)
        status = fl_canvas_open(in, params->is_hwc, out, &canvas, context);
    for (int64_t patch = 0; status == FL_OK && patch < params->num_patches; patch++)
        blank_square(&canvas, params->length, &context->random);
    return status;
}

static const fl_param cut_out_table[] = {
    FL_PARAM(INT, cut_out_params, length, .required = true, .min = 1, .max = FL_MAX_IMAGE_SIDE,
             .help = "The side of a square. Its centre is any pixel, so the image's edges may clip it."),
    FL_PARAM(INT, cut_out_params, num_patches, .preset = "1", .min = 1, .max = 100000,
             .help = "How many squares. They may overlap."),
    FL_PARAM(BOOL, cut_out_params, is_hwc, .preset = "true",
             .help = "Whether channels come last. Set it to false after hwc2chw or to_tensor."),
    { 0 },
};

const fl_def fl_op_cut_out = {
    .name = "cut_out",
    .summary = "Set squares at random places in an image of any type to 0.",
    .version = 1,
    .params = cut_out_table,
    .bind = cut_out_bind,
    .apply = cut_out_apply,
    .random = true,
};
