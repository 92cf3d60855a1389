/* `random_resized_crop`, and the op that decodes first. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/elementary.h"
#include "ops/geometry/change.h"
#include "ops/image/decode.h"
#include "ops/image/parameters.h"

typedef struct resized_crop_params {
    fl_ints size;
    fl_floats scale, ratio;
    int interpolation;
    int64_t max_attempts;
    bool antialias;
    fl_targets targets;
    bool round_sides;
} resized_crop_params;

typedef struct resized_crop {
    const resized_crop_params *params;
    fl_followers followers;
    double log_ratio[2];
    fl_decoder decoder; /* Only if it decodes. */
} resized_crop;

static fl_status resized_crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const resized_crop_params *params = state;
    resized_crop *self = binding->own;
    *self = (resized_crop){ params, .log_ratio = { fl_log(params->ratio.values[0]),
                                                   fl_log(params->ratio.values[1]) } };
    fl_extent size = fl_size_given(params->size);
    fl_status status =
        binding->amends & FL_AMENDS_DECODE
            ? fl_bind_decoding(&self->decoder, binding, (fl_decoding){ FL_MODE_RGB }, size, err)
            : fl_bind_image(binding, size, err);
    if (status == FL_OK && params->scale.values[1] == 0)
        return fl_fail(err, FL_ERR_JOB, "`scale` is [0, 0]; give an upper bound above 0");
    if (status == FL_OK)
        status = fl_at_planning(fl_image_check_made(size, fl_bound_extent(binding), err));
    return status == FL_OK ? fl_bind_followers(binding, size, &self->followers, err) : status;
}

/* The largest centred box whose proportions are allowed. */
static fl_box central_box(fl_extent image, const double ratio[2])
{
    int64_t height = FL_MIN(image.height, FL_MAX(llround((double)image.width / ratio[0]), 1));
    int64_t width = FL_MIN(image.width, FL_MAX(llround((double)image.height * ratio[1]), 1));
    return (fl_box){ (image.height - height) / 2, (image.width - width) / 2, height, width };
}

static fl_box draw_box(const resized_crop *crop, fl_extent image, fl_random *random)
{
    const resized_crop_params *params = crop->params;
    for (int64_t attempt = 0; attempt < params->max_attempts; attempt++) {
        double share = fl_random_between(random, FL_ENDS(params->scale));
        double ratio = fl_exp(fl_random_between(random, crop->log_ratio[0], crop->log_ratio[1]));
        double area = (double)(image.height * image.width) * share;
        int64_t width = llround(sqrt(area * ratio));
        int64_t height = llround(params->round_sides ? sqrt(area / ratio) : (double)width / ratio);
        if (width < 1 || width > image.width || height < 1 || height > image.height)
            continue;
        int64_t top = fl_random_below(random, image.height - height + 1);
        int64_t left = fl_random_below(random, image.width - width + 1);
        return (fl_box){ top, left, height, width };
    }
    return central_box(image, params->ratio.values);
}

static fl_status resized_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const resized_crop *crop = state;
    const resized_crop_params *params = crop->params;
    fl_box box = draw_box(crop, fl_extent_of(&in->type), &context->random);
    fl_extent size = fl_size_given(params->size);
    fl_change change = { .crop = &box,
                         .resize = &size,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias) };
    return fl_apply_change(&change, &crop->followers, in, out, context);
}

static const fl_param resized_crop_table[] = {
    FL_SIZE_PARAM(resized_crop_params, "Of the output: [height, width], or one number for a square."),
    FL_PARAM(FLOATS, resized_crop_params, scale, .is_range = true, .preset = "[0.08, 1.0]", .min = 0,
             .max = 1e6, .min_count = 2, .max_count = 2,
             .help = "The range of the crop's share of the image's area, drawn uniformly."),
    FL_PARAM(FLOATS, resized_crop_params, ratio, .is_range = true, .preset = "[0.75, 1.3333333333333333]",
             .min = 1e-6, .max = 1e6, .min_count = 2, .max_count = 2,
             .help = "The range of its width over its height, drawn log-uniformly."),
    FL_INTERPOLATION_PARAM(resized_crop_params),
    FL_PARAM(INT, resized_crop_params, max_attempts, .preset = "10", .min = 1, .max = 100000,
             .help = "Draws that may fail to fit the image before a centred crop is taken."),
    FL_ANTIALIAS_PARAM(resized_crop_params),
    FL_TARGET_PARAMS(resized_crop_params),
    FL_PARAM(BOOL, resized_crop_params, round_sides, .preset = "false", .is_addition = true,
             .help = "Round the crop's sides each by itself, as torchvision does. MindSpore takes the height "
                     "from the rounded width."),
    { 0 },
};

const fl_def fl_op_random_resized_crop = {
    .name = "random_resized_crop",
    .summary = "Crop a rectangle of random area, proportions and place, and scale it to one size.",
    .version = 1,
    .params = resized_crop_table,
    .state_size = sizeof(resized_crop),
    .bind = resized_crop_bind,
    .apply = resized_crop_apply,
    .random = true,
    .amends = FL_AMENDS_CROP | FL_AMENDS_RESAMPLE,
    .takes_frames = true,
};

static fl_status crop_decode_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const resized_crop *self = state;
    size_t size = (size_t)(1 + self->followers.count) * sizeof *in;
    fl_tensor *decoded = fl_arena_alloc(&context->scratch, size);
    if (!decoded)
        return fl_fail_memory(&context->error);
    memcpy(decoded, in, size);
    *decoded = (fl_tensor){ 0 };
    fl_status status = fl_apply_decoding(&self->decoder, in, decoded, context);
    return status == FL_OK ? resized_crop_apply(self, decoded, out, context) : status;
}

const fl_def fl_op_random_crop_decode_resize = {
    .name = "random_crop_decode_resize",
    .summary = "The same as decode followed by random_resized_crop, in result and in speed.",
    .version = 1,
    .params = resized_crop_table,
    .state_size = sizeof(resized_crop),
    .bind = resized_crop_bind,
    .apply = crop_decode_apply,
    .random = true,
    .amends = FL_AMENDS_DECODE | FL_AMENDS_CROP | FL_AMENDS_RESAMPLE,
    .library_versions = fl_image_codec_versions,
};
