#include "base/numbers.h"
#include "ops/geometry/change.h"

/* Without the option of no crop, some boxes would keep it drawing for ever. */
enum {
    MOST_ROUNDS = 100
};

typedef struct iou_params {
    double min_scale, max_scale, min_aspect_ratio, max_aspect_ratio;
    fl_floats sampler_options;
    int64_t trials;
    fl_targets targets;
} iou_params;

static fl_status iou_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const iou_params *params = state;
    if (params->min_scale > params->max_scale || params->min_aspect_ratio > params->max_aspect_ratio)
        return fl_fail(err, FL_ERR_JOB, "`min_%s` is above `max_%s`; swap them",
                       params->min_scale > params->max_scale ? "scale" : "aspect_ratio",
                       params->min_scale > params->max_scale ? "scale" : "aspect_ratio");
    fl_status status = fl_bind_change(binding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
    return status == FL_OK ? fl_require_boxes(binding, &((const fl_mover *)binding->state)->followers, err)
                           : status;
}

/* The best intersection over union among the boxes whose centres lie in the crop, or -1 if none does. */
static double best_overlap(fl_box crop, const double *boxes, int64_t count)
{
    double left = (double)crop.left, top = (double)crop.top, best = -1;
    double right = left + (double)crop.width, bottom = top + (double)crop.height;
    for (const double *box = boxes; box < boxes + count * FL_BOX_VALUES; box += FL_BOX_VALUES) {
        double x = (box[0] + box[2]) / 2, y = (box[1] + box[3]) / 2;
        if (!(left < x && x < right && top < y && y < bottom))
            continue;
        double shared =
            (FL_MIN(box[2], right) - FL_MAX(box[0], left)) * (FL_MIN(box[3], bottom) - FL_MAX(box[1], top));
        double both = (box[2] - box[0]) * (box[3] - box[1]) + (right - left) * (bottom - top);
        best = FL_MAX(best, shared / (both - shared));
    }
    return best;
}

static bool draw_crop(const iou_params *params, fl_extent image, fl_random *random, fl_box *crop)
{
    crop->width =
        (int64_t)((double)image.width * fl_random_between(random, params->min_scale, params->max_scale));
    crop->height =
        (int64_t)((double)image.height * fl_random_between(random, params->min_scale, params->max_scale));
    crop->left = fl_random_below(random, image.width - crop->width);
    crop->top = fl_random_below(random, image.height - crop->height);
    double ratio = (double)crop->width / (double)FL_MAX(crop->height, 1);
    return crop->width > 0 && crop->height > 0 && ratio >= params->min_aspect_ratio &&
           ratio <= params->max_aspect_ratio;
}

static bool find_crop(const iou_params *params, fl_extent image, const double *boxes, int64_t count,
                      fl_random *random, fl_box *crop)
{
    for (int round = 0; round < MOST_ROUNDS && count > 0; round++) {
        double least = params->sampler_options.values[fl_random_below(random, params->sampler_options.count)];
        if (least >= 1)
            return false;
        for (int64_t trial = 0; trial < params->trials; trial++)
            if (draw_crop(params, image, random, crop) && best_overlap(*crop, boxes, count) >= least)
                return true;
    }
    return false;
}

static fl_status iou_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    int first = fl_first_boxes(&self->followers);
    const fl_tensor *boxes = &in[1 + first];
    fl_extent image = fl_extent_of(&in->type);
    double *values;
    fl_status status = fl_check_follower(&self->followers.each[first], &boxes->type, image, &context->error);
    if (status == FL_OK)
        status = fl_read_coordinates(*boxes, &values, context);
    if (status != FL_OK)
        return status;
    fl_box crop;
    bool crops = find_crop(self->params, image, values, boxes->type.shape[0], &context->random, &crop);
    fl_change change = { .crop = crops ? &crop : NULL, .keeping.needs_centre = crops };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param iou_table[] = {
    FL_PARAM(FLOAT, iou_params, min_scale, .preset = "0.3", .min = 0, .max = 1,
             .help = "The least share of the image's width, and of its height, that the crop has."),
    FL_PARAM(FLOAT, iou_params, max_scale, .preset = "1.0", .min = 0, .max = 1, .help = "The greatest."),
    FL_PARAM(FLOAT, iou_params, min_aspect_ratio, .preset = "0.5", .min = 0, .max = 1e6,
             .help = "The least that its width over its height may be."),
    FL_PARAM(FLOAT, iou_params, max_aspect_ratio, .preset = "2.0", .min = 0, .max = 1e6,
             .help = "The greatest."),
    FL_PARAM(FLOATS, iou_params, sampler_options, .preset = "[0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0]", .min = 0,
             .max = 1, .min_count = 1,
             .help = "One is drawn: the intersection over union that the crop must have with some box. 1 "
                     "means no crop."),
    FL_PARAM(INT, iou_params, trials, .preset = "40", .min = 1, .max = 10000,
             .help = "Crops to try before another option is drawn. After 100 options the image stays whole."),
    FL_TARGET_PARAMS(iou_params),
    { 0 },
};

const fl_def fl_op_random_iou_crop = {
    .name = "random_iou_crop",
    .summary = "SSD's crop: a random one that overlaps some box well. Objects whose centres lie outside it "
               "are dropped, "
               "and an image with no object stays whole.",
    .matches = "torchvision's RandomIoUCrop and then SanitizeBoundingBoxes, in distribution",
    .version = 1,
    .params = iou_table,
    .bind = iou_bind,
    .apply = iou_apply,
    .random = true,
    .amends = FL_AMENDS_CROP,
};
