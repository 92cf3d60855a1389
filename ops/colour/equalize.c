#include "ops/checks.h"
#include "ops/colour/adjust.h"

typedef struct equalize_params {
    bool as_opencv;
} equalize_params;

static fl_status equalize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return (((const equalize_params *)state)->as_opencv ? fl_equalize_as_opencv : fl_equalize)(in, out,
                                                                                               context);
}

const fl_def fl_op_equalize = {
    .name = "equalize",
    .summary = "Flatten the histogram of each channel of a uint8 image.",
    .matches = "Pillow's ImageOps.equalize, exactly, or OpenCV's equalizeHist",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(BOOL, equalize_params, as_opencv, .preset = "false", .is_addition = true,
                     .help = "Leave the lowest value out of the count, and not the highest. Python sets it "
                             "for arrays, as MindSpore does."),
            { 0 },
        },
    .bind = fl_bind_colour_image,
    .apply = equalize_apply,
    .takes_frames = true,
};
