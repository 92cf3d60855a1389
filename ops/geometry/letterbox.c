#include <math.h>

#include "base/numbers.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef enum position {
    CENTER,
    TOP_LEFT
} position;

typedef struct letterbox_params {
    fl_ints size, fill_value;
    int position;
    bool scale_up;
    int interpolation;
    bool antialias;
    fl_targets targets;
} letterbox_params;

static fl_status letterbox_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const letterbox_params *params = state;
    fl_status status = fl_bind_change(binding, fl_size_given(params->size), err);
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

/* Halves go to the even number, as with Python's round(). */
static int64_t scaled(int64_t length, double scale)
{
    return FL_MAX((int64_t)nearbyint((double)length * scale), 1);
}

static fl_status letterbox_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const letterbox_params *params = self->params;
    fl_extent image = fl_extent_of(&in->type), size = fl_size_given(params->size);
    double scale =
        FL_MIN((double)size.height / (double)image.height, (double)size.width / (double)image.width);
    scale = params->scale_up ? scale : FL_MIN(scale, 1);
    fl_extent fitted = { scaled(image.height, scale), scaled(image.width, scale) };
    fl_box frame = { 0, 0, size.height, size.width };
    if (params->position == CENTER) {
        frame.top = -(size.height - fitted.height) / 2;
        frame.left = -(size.width - fitted.width) / 2;
    }
    fl_change change = { .resize = &fitted,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias),
                         .frame = &frame,
                         .border.fill = params->fill_value };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param letterbox_table[] = {
    FL_SIZE_PARAM(letterbox_params, "Of the output: [height, width], or one number for a square."),
    FL_FILL_PARAM(letterbox_params,
                  "The colour of the margins: one value, or one for each channel. YOLO uses 114."),
    FL_PARAM(CHOICE, letterbox_params, position, .preset = "center",
             .choices = (const char *const[]){ "center", "top_left", NULL },
             .help = "Where the image lies. In the centre, an odd pixel of margin comes last."),
    FL_PARAM(BOOL, letterbox_params, scale_up, .preset = "true",
             .help = "With false, a smaller image is only padded."),
    FL_INTERPOLATION_PARAM(letterbox_params),
    FL_ANTIALIAS_PARAM(letterbox_params),
    FL_TARGET_PARAMS(letterbox_params),
    { 0 },
};

const fl_def fl_op_letterbox = {
    .name = "letterbox",
    .summary = "Scale an image to fit a size, keeping its proportions, and pad the rest.",
    .matches = "Albumentations' LongestMaxSize and then PadIfNeeded, within 1 level",
    .version = 1,
    .params = letterbox_table,
    .bind = letterbox_bind,
    .apply = letterbox_apply,
    .amends = FL_AMENDS_RESAMPLE | FL_AMENDS_BORDER,
    .takes_frames = true,
};
