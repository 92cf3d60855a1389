#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/batch/mixing.h"
#include "ops/checks.h"

enum {
    NHWC,
    NCHW
};

static const char *const formats[] = { "nhwc", "nchw", NULL };

typedef struct cut_mix_batch_params {
    int image_batch_format;
    double alpha, prob;
} cut_mix_batch_params;

typedef struct layout {
    size_t planes, pixel_size;
    fl_extent extent;
} layout;

static fl_status check_format(int format, const fl_type *images, fl_error *err)
{
    if (images->rank > 4)
        return fl_fail(err, FL_ERR_DATA,
                       "expected images in 3 or 4 dimensions, got %s; reshape them, or use mix_up_batch",
                       fl_type_text(images).text);
    if (images->rank != 4)
        return FL_OK;
    int64_t channels = images->shape[format == NHWC ? 3 : 1], other = images->shape[format == NHWC ? 1 : 3];
    if (fl_looks_like_channels(other, images->shape[2], channels))
        return fl_fail(err, FL_ERR_JOB, "%s does not look like %s; set `image_batch_format: %s`",
                       fl_type_text(images).text, formats[format], formats[!format]);
    return FL_OK;
}

static fl_status cut_mix_batch_bind(const void *params, fl_binding *binding, fl_error *err)
{
    int format = ((const cut_mix_batch_params *)params)->image_batch_format;
    fl_status status = fl_mixing_bind(binding, err);
    return status == FL_OK ? fl_at_planning(check_format(format, &binding->in.columns->type, err)) : status;
}

static layout layout_of(int format, const fl_type *images)
{
    const int64_t *shape = images->shape;
    size_t item_size = fl_dtype_size(images->dtype);
    if (images->rank == 4 && format == NCHW)
        return (layout){ (size_t)shape[1], item_size, { shape[2], shape[3] } };
    return (layout){ 1, item_size * (size_t)(images->rank == 4 ? shape[3] : 1), { shape[1], shape[2] } };
}

/* As in the CutMix paper, the centre is uniform and the image's edges cut the box short. */
static void draw_span(fl_random *random, int64_t size, double fraction, int64_t *start, int64_t *length)
{
    int64_t centre = fl_random_below(random, size), half = (int64_t)(0.5 * fraction * (double)size);
    *start = FL_MAX(centre - half, 0);
    *length = FL_MIN(centre + half, size) - *start;
}

static fl_box draw_box(const cut_mix_batch_params *p, fl_extent extent, fl_random *random)
{
    fl_box box = { 0 };
    if (fl_random_unit(random) < p->prob) {
        double fraction = sqrt(1 - fl_random_beta(random, p->alpha));
        draw_span(random, extent.height, fraction, &box.top, &box.height);
        draw_span(random, extent.width, fraction, &box.left, &box.width);
    }
    return box;
}

/* Each byte is written once, in order: the box's rows from the partner, and what lies between from `own`. */
static void paste(char *out, const char *own, const char *partner, const layout *image, fl_box box)
{
    size_t row_size = (size_t)image->extent.width * image->pixel_size, done = 0;
    size_t plane_size = (size_t)image->extent.height * row_size,
           length = (size_t)box.width * image->pixel_size;
    for (size_t plane = 0; plane < image->planes; plane++) {
        for (int64_t y = box.top; y < box.top + box.height; y++) {
            size_t start = plane * plane_size + (size_t)y * row_size + (size_t)box.left * image->pixel_size;
            memcpy(out + done, own + done, start - done);
            memcpy(out + start, partner + start, length);
            done = start + length;
        }
    }
    memcpy(out + done, own + done, image->planes * plane_size - done);
}

static fl_status cut_mix_batch_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    const cut_mix_batch_params *p = state;
    fl_mixing mixing;
    fl_status status = check_format(p->image_batch_format, &in->type, &context->error);
    if (status == FL_OK)
        status = fl_mixing_start(&mixing, in, out, context);
    if (status != FL_OK)
        return status;
    layout image = layout_of(p->image_batch_format, &in->type);
    const char *images = in->data;
    size_t size = mixing.image_length * fl_dtype_size(in->type.dtype);
    double area = FL_MAX((double)image.extent.height * (double)image.extent.width, 1);
    for (int64_t i = 0; i < mixing.count; i++) {
        fl_pair pair = fl_mixing_pair(&mixing, i);
        fl_box box = mixing.count > 1 ? draw_box(p, image.extent, &context->random) : (fl_box){ 0 };
        if (size > 0)
            paste((char *)out->data + pair.own * size, images + pair.own * size, images + pair.partner * size,
                  &image, box);
        fl_mix_labels(&mixing, pair, 1 - (double)box.height * (double)box.width / area);
    }
    return FL_OK;
}

const fl_def fl_op_cut_mix_batch = {
    .name = "cut_mix_batch",
    .summary = "CutMix: after batch, paste a box from another row into each image, and blend their one-hot "
               "labels by area. Each image gets its own box, and keeps its type. Labels become float32.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(CHOICE, cut_mix_batch_params, image_batch_format, .required = true, .choices = formats,
                     .help = "The batch's layout: nchw after hwc2chw or to_tensor, and otherwise nhwc."),
            FL_PARAM_ALPHA(cut_mix_batch_params),
            FL_PARAM(FLOAT, cut_mix_batch_params, prob, .preset = "1", .max = 1,
                     .help = "The chance that an image gets a box."),
            { 0 },
        },
    .bind = cut_mix_batch_bind,
    .apply = cut_mix_batch_apply,
    .needs_batch = true,
    .inputs = 2,
    .random = true,
};
