/*
 * Gaussian blurring, with a fixed or a random sigma. Rows are blurred across as they are needed, into a ring
 * that the downward pass reads.
 */
#include <string.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/elementary.h"
#include "ops/kernels/colour.h"
#include "ops/view/amend.h"

#define MOST_SIZE 1001
#define MOST_SIGMA 1e6

typedef struct blur_params {
    fl_ints kernel_size;
    fl_floats sigma;
} blur_params;

#define SIZE_PARAM                                                                                           \
    FL_PARAM(INTS, blur_params, kernel_size, .required = true, .min = 1, .max = MOST_SIZE, .min_count = 1,   \
             .max_count = 2, .help = "An odd number, or two as [width, height].")

enum {
    MOST_RADIUS = MOST_SIZE / 2
};

typedef struct half_kernel {
    int radius;
    float weights[MOST_RADIUS + 1];
} half_kernel;

typedef struct blurring {
    const fl_colour_kernels *kernels;
    const fl_tensor *in;
    half_kernel across, down;
    int64_t height, width, ring_rows;
    size_t channels, row_items, row_bytes, padded_items;
    float *line; /* One row of the input, after its left margin. */
    float *ring, *result;
    const float **taps_across, **taps_down; /* Each points at its middle. */
} blurring;

static fl_status check_input(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    if (status != FL_OK || type->dtype == FL_U8 || type->dtype == FL_ANY_DTYPE ||
        fl_dtype_is_float(type->dtype))
        return status;
    return fl_fail(err, FL_ERR_DATA, "expected uint8 or floats, got %s; add `type_cast: float32` before it",
                   fl_type_text(type).text);
}

static fl_status blur_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_ints sizes = ((const blur_params *)params)->kernel_size;
    for (int i = 0; i < sizes.count; i++)
        if (sizes.values[i] % 2 == 0)
            return fl_fail(err, FL_ERR_JOB, "`kernel_size` holds %d; give an odd number, such as %d",
                           (int)sizes.values[i], (int)sizes.values[i] + 1);
    fl_status status = fl_bind_same_image(params, binding, err);
    return status == FL_OK ? fl_require(binding, check_input, err) : status;
}

/* Taps too light to show in the result are left out, so a small sigma is cheap in a large kernel. */
static void make_kernel(half_kernel *kernel, int64_t size, double sigma, fl_dtype dtype)
{
    double most_exponent = dtype == FL_U8 ? 9 : 20, weights[MOST_RADIUS + 1], total = weights[0] = 1;
    if (sigma == 0)
        sigma = 0.15 * (double)size + 0.35;
    kernel->radius = 0;
    for (int tap = 1; tap <= size / 2 && tap * tap <= 2 * sigma * sigma * most_exponent; tap++) {
        weights[tap] = fl_exp(-tap * tap / (2 * sigma * sigma));
        total += 2 * weights[tap];
        kernel->radius = tap;
    }
    for (int tap = 0; tap <= kernel->radius; tap++)
        kernel->weights[tap] = (float)(weights[tap] / total);
}

static int64_t reflect(int64_t index, int64_t count)
{
    while (count > 1 && (index < 0 || index >= count))
        index = index < 0 ? -index : 2 * (count - 1) - index;
    return count > 1 ? index : 0;
}

static bool allocate(blurring *blur, fl_arena *arena)
{
    size_t margin = (size_t)blur->across.radius * blur->channels;
    size_t row_size = blur->padded_items * sizeof(float), line_size = row_size + 2 * margin * sizeof(float);
    float *line = fl_arena_alloc(arena, line_size);
    const float **across = fl_arena_alloc(arena, (2 * (size_t)blur->across.radius + 1) * sizeof *across);
    const float **down = fl_arena_alloc(arena, (2 * (size_t)blur->down.radius + 1) * sizeof *down);
    blur->ring = fl_arena_alloc(arena, (size_t)blur->ring_rows * row_size);
    blur->result = fl_arena_alloc(arena, row_size);
    if (!line || !across || !down || !blur->ring || !blur->result)
        return false;
    memset(line, 0, line_size);
    for (int tap = 0; tap <= 2 * blur->across.radius; tap++)
        across[tap] = line + (size_t)tap * blur->channels;
    blur->line = line + margin;
    blur->taps_across = across + blur->across.radius;
    blur->taps_down = down + blur->down.radius;
    return true;
}

static float *ring_row(const blurring *blur, int64_t y)
{
    return blur->ring + (size_t)((uint32_t)y % (uint32_t)blur->ring_rows) * blur->padded_items;
}

static void blur_across(const blurring *blur, int64_t y)
{
    const uint8_t *row = (const uint8_t *)blur->in->data + (size_t)y * blur->row_bytes;
    if (blur->in->type.dtype == FL_U8)
        blur->kernels->widen(blur->line, row, blur->row_items);
    else
        fl_cast(blur->line, FL_F32, row, blur->in->type.dtype, blur->row_items);
    int64_t channels = (int64_t)blur->channels;
    for (int64_t left = -1, right = blur->width; left >= -blur->across.radius; left--, right++) {
        int64_t for_left = reflect(left, blur->width), for_right = blur->width - 1 - for_left;
        for (int64_t channel = 0; channel < channels; channel++) {
            blur->line[left * channels + channel] = blur->line[for_left * channels + channel];
            blur->line[right * channels + channel] = blur->line[for_right * channels + channel];
        }
    }
    blur->kernels->fold(ring_row(blur, y), blur->taps_across, blur->padded_items, blur->across.weights,
                        blur->across.radius);
}

static void blur_down(const blurring *blur, int64_t y, void *row)
{
    for (int tap = -blur->down.radius; tap <= blur->down.radius; tap++)
        blur->taps_down[tap] = ring_row(blur, reflect(y + tap, blur->height));
    blur->kernels->fold(blur->result, blur->taps_down, blur->padded_items, blur->down.weights,
                        blur->down.radius);
    if (blur->in->type.dtype == FL_U8)
        blur->kernels->narrow(row, blur->result, blur->row_items);
    else
        fl_cast(row, blur->in->type.dtype, blur->result, FL_F32, blur->row_items);
}

/* A sigma of 0 is worked out from the kernel's size. */
static fl_status blur_image(const fl_tensor *in, fl_ints kernel_size, double sigma_across, double sigma_down,
                            fl_tensor *out, fl_context *context)
{
    const fl_type *type = &in->type;
    fl_status status = fl_output(context, out, type);
    if (status != FL_OK)
        return status;
    blurring blur = { .kernels = fl_colour_kernels_chosen(),
                      .in = in,
                      .height = type->shape[0],
                      .width = type->shape[1],
                      .channels = (size_t)fl_channels_of(type) };
    make_kernel(&blur.across, kernel_size.values[0], sigma_across, type->dtype);
    make_kernel(&blur.down, kernel_size.values[kernel_size.count - 1], sigma_down, type->dtype);
    blur.ring_rows = FL_MIN(2 * blur.down.radius + 1, blur.height);
    blur.row_items = (size_t)blur.width * blur.channels;
    blur.row_bytes = blur.row_items * fl_dtype_size(type->dtype);
    blur.padded_items = fl_round_up(blur.row_items, FL_FOLD_BLOCK);
    if (!allocate(&blur, &context->scratch))
        return fl_fail_memory(&context->error);
    for (int64_t y = 0, ready = 0; y < blur.height; y++) {
        while (ready < blur.height && ready <= y + blur.down.radius)
            blur_across(&blur, ready++);
        blur_down(&blur, y, (char *)out->data + (size_t)y * blur.row_bytes);
    }
    return FL_OK;
}

static fl_status gaussian_blur_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    const blur_params *params = state;
    return blur_image(in, params->kernel_size, FL_ENDS(params->sigma), out, context);
}

static const fl_param gaussian_blur_table[] = {
    SIZE_PARAM,
    FL_PARAM(
        FLOATS, blur_params, sigma, .preset = "0", .min = 0, .max = MOST_SIGMA, .min_count = 1,
        .max_count = 2,
        .help =
            "The standard deviation in pixels, or two as [across, down]. 0 means 0.15 * kernel_size + 0.35."),
    { 0 },
};

const fl_def fl_op_gaussian_blur = {
    .name = "gaussian_blur",
    .summary = "Blur an image of uint8 or floats, in single precision. Its edges are reflected.",
    .matches = "cv2.GaussianBlur on floats, within 0.52 of a level for uint8",
    .version = 1,
    .params = gaussian_blur_table,
    .bind = blur_bind,
    .apply = gaussian_blur_apply,
    .takes_frames = true,
};

static fl_status random_gaussian_blur_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                            fl_context *context)
{
    const blur_params *params = state;
    double sigma = fl_random_between(&context->random, FL_ENDS(params->sigma));
    return blur_image(in, params->kernel_size, sigma, sigma, out, context);
}

static const fl_param random_gaussian_blur_table[] = {
    SIZE_PARAM,
    FL_PARAM(FLOATS, blur_params, sigma, .is_range = true, .preset = "[0.1, 2.0]", .min = 1e-6,
             .max = MOST_SIGMA, .min_count = 1, .max_count = 2,
             .help =
                 "The range of the standard deviation in pixels. One uniform draw serves both directions."),
    { 0 },
};

const fl_def fl_op_random_gaussian_blur = {
    .name = "random_gaussian_blur",
    .summary =
        "gaussian_blur with a random sigma. It always blurs: put it in random_apply to blur by chance.",
    .version = 1,
    .params = random_gaussian_blur_table,
    .bind = blur_bind,
    .apply = random_gaussian_blur_apply,
    .random = true,
    .takes_frames = true,
};
