#include <inttypes.h>

#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct random_crop_params {
    fl_ints size, padding;
    bool pad_if_needed;
    fl_ints fill_value;
    int padding_mode;
    fl_targets targets;
} random_crop_params;

static bool is_too_small(int64_t length, int64_t padding, int64_t wanted)
{
    return length != FL_ANY_SIZE && length + padding < wanted;
}

static fl_status check_fit(const random_crop_params *params, const fl_type *image, fl_error *err)
{
    if (image->rank < 2)
        return FL_OK;
    fl_padding margins = fl_padding_given(params->padding);
    fl_extent size = fl_size_given(params->size);
    if (!params->pad_if_needed && (is_too_small(image->shape[0], margins.top + margins.bottom, size.height) ||
                                   is_too_small(image->shape[1], margins.left + margins.right, size.width)))
        return fl_fail(err, FL_ERR_DATA,
                       "the image, %s, is too small for a crop of height %" PRId64 " and width %" PRId64
                       "; set `pad_if_needed: true`, or resize it first",
                       fl_type_text(image).text, size.height, size.width);
    return FL_OK;
}

static fl_status random_crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const random_crop_params *params = state;
    fl_status status = fl_check_padding(params->padding, err);
    if (status == FL_OK)
        status = fl_bind_change(binding, fl_size_given(params->size), err);
    if (status == FL_OK)
        status = fl_bind_fill(binding, params->fill_value, err);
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
    const fl_mover *self = state;
    const random_crop_params *params = self->params;
    fl_status status = check_fit(params, &in->type, &context->error);
    if (status != FL_OK)
        return status;
    fl_extent image = fl_extent_of(&in->type), size = fl_size_given(params->size);
    fl_padding margins = fl_padding_given(params->padding);
    int64_t top = draw_start(&context->random, image.height, margins.top, margins.bottom, size.height);
    int64_t left = draw_start(&context->random, image.width, margins.left, margins.right, size.width);
    fl_change change = { .crop = &(fl_box){ top, left, size.height, size.width },
                         .border = { (fl_border_mode)params->padding_mode, params->fill_value } };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param random_crop_table[] = {
    FL_SIZE_PARAM(random_crop_params, "[height, width], or one number for a square."),
    FL_PADDING_PARAM(random_crop_params, false),
    FL_PARAM(BOOL, random_crop_params, pad_if_needed, .preset = "false",
             .help = "Pad an image that is still too small, where it would otherwise be an error."),
    FL_BORDER_PARAMS(random_crop_params),
    FL_TARGET_PARAMS(random_crop_params),
    { 0 },
};

const fl_def fl_op_random_crop = {
    .name = "random_crop",
    .summary = "Pad an image if asked to, then keep a rectangle at a random place.",
    .version = 1,
    .params = random_crop_table,
    .bind = random_crop_bind,
    .apply = random_crop_apply,
    .random = true,
    .amends = FL_AMENDS_CROP,
    .takes_frames = true,
};
