#include <inttypes.h>

#include "ops/checks.h"
#include "ops/image/border.h"
#include "ops/image/parameters.h"
#include "ops/view/amend.h"

typedef struct random_crop_params {
    fl_ints size, padding;
    bool pad_if_needed;
    fl_ints fill_value;
    int padding_mode;
} random_crop_params;

typedef enum side {
    LEFT,
    TOP,
    RIGHT,
    BOTTOM
} side;

static int64_t padding_at(const random_crop_params *params, side which)
{
    return params->padding.count ? params->padding.values[(int)which % params->padding.count] : 0;
}

static bool is_too_small(int64_t length, int64_t padding, int64_t wanted)
{
    return length != FL_ANY_SIZE && length + padding < wanted;
}

static fl_status check_fit(const random_crop_params *params, const fl_type *image, fl_error *err)
{
    if (image->rank < 2)
        return FL_OK;
    int64_t channels = fl_channels_of(image);
    if (params->fill_value.count > 1 && channels != FL_ANY_SIZE && channels != params->fill_value.count)
        return fl_fail(err, FL_ERR_DATA,
                       "`fill_value` has %d values, but the image is %s; give one, or one for each channel",
                       params->fill_value.count, fl_type_text(image).text);
    fl_extent size = fl_size_given(params->size);
    if (!params->pad_if_needed &&
        (is_too_small(image->shape[0], padding_at(params, TOP) + padding_at(params, BOTTOM), size.height) ||
         is_too_small(image->shape[1], padding_at(params, LEFT) + padding_at(params, RIGHT), size.width)))
        return fl_fail(err, FL_ERR_DATA,
                       "the image, %s, is too small for a crop of height %" PRId64 " and width %" PRId64
                       "; set `pad_if_needed: true`, or resize it first",
                       fl_type_text(image).text, size.height, size.width);
    return FL_OK;
}

static fl_status random_crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const random_crop_params *params = state;
    if (params->padding.count == 3)
        return fl_fail(err, FL_ERR_JOB,
                       "`padding` has 3 values; give one, [left and right, top and bottom], "
                       "or [left, top, right, bottom]");
    fl_status status = fl_bind_image(binding, fl_size_given(params->size), err);
    return status == FL_OK ? fl_at_planning(check_fit(params, &binding->in.columns[0].type, err)) : status;
}

/* A side that is still too short gets what it lacks at both ends, so the image may land anywhere. */
static int64_t draw_start(fl_random *random, int64_t length, int64_t before, int64_t after, int64_t wanted)
{
    int64_t spare = before + length + after - wanted;
    return spare >= 0 ? fl_random_below(random, spare + 1) - before
                      : -fl_random_below(random, 1 - spare) - before;
}

static fl_status random_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const random_crop_params *params = state;
    fl_status status = fl_check_image(&in->type, &context->error);
    if (status == FL_OK)
        status = check_fit(params, &in->type, &context->error);
    if (status != FL_OK)
        return status;
    fl_extent image = fl_extent_of(&in->type), size = fl_size_given(params->size);
    int64_t top = draw_start(&context->random, image.height, padding_at(params, TOP),
                             padding_at(params, BOTTOM), size.height);
    int64_t left = draw_start(&context->random, image.width, padding_at(params, LEFT),
                              padding_at(params, RIGHT), size.width);
    fl_border border = { (fl_border_mode)params->padding_mode, params->fill_value };
    return fl_crop_with_border(in, (fl_box){ top, left, size.height, size.width }, &border, out, context);
}

static const fl_param random_crop_table[] = {
    FL_SIZE_PARAM(random_crop_params, "[height, width], or one number for a square."),
    FL_PARAM(INTS, random_crop_params, padding, .min = 0, .max = FL_MAX_IMAGE_SIDE, .min_count = 1,
             .max_count = 4,
             .help = "Pixels added first: one number for all sides, [left and right, top and bottom], "
                     "or [left, top, right, bottom]."),
    FL_PARAM(BOOL, random_crop_params, pad_if_needed, .preset = "false",
             .help = "Pad an image that is still too small, where it would otherwise be an error."),
    FL_PARAM(INTS, random_crop_params, fill_value, .preset = "0", .min = 0, .max = 255, .min_count = 1,
             .help = "For constant padding: one value, or one for each channel."),
    FL_PARAM(CHOICE, random_crop_params, padding_mode, .preset = "constant", .choices = fl_border_mode_names,
             .help = "What the padding holds, as in numpy.pad."),
    { 0 },
};

const fl_def fl_op_random_crop = {
    .role = FL_ROLE_OP,
    .name = "random_crop",
    .summary = "Pad an image if asked to, then keep a rectangle at a random place.",
    .version = 1,
    .params_size = sizeof(random_crop_params),
    .params = random_crop_table,
    .bind = random_crop_bind,
    .apply = random_crop_apply,
    .random = true,
    .amends = FL_AMENDS_CROP,
};
