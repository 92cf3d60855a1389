#include <math.h>
#include <string.h>

#include "ops/checks.h"
#include "ops/colour/patches.h"
#include "ops/elementary.h"
#include "ops/view/view.h"

enum {
    QUANTILE_BITS = 12,
    QUANTILES = 1 << QUANTILE_BITS,
    DRAWS_PER_WORD = 64 / QUANTILE_BITS
};

typedef struct erasing_params {
    double prob;
    fl_floats scale, ratio;
    fl_texts value;
    bool inplace;
    int64_t max_attempts;
} erasing_params;

typedef struct erasing {
    const erasing_params *params;
    double log_ratio[2];
    double *values;   /* One for each of params->value; NULL for noise. */
    float *quantiles; /* For noise: of the standard normal distribution. */
} erasing;

/* The middles of equally likely slices, found by adding up the density from 0 outwards. */
static void find_quantiles(float *quantiles)
{
    const double width = 0x1p-10, peak = QUANTILES * width / sqrt(2 * M_PI);
    double slices = 0;
    for (int step = 0, found = 0; found < QUANTILES / 2; step++) {
        double middle = (step + 0.5) * width, added = peak * fl_exp(-middle * middle / 2);
        for (; found < QUANTILES / 2 && found + 0.5 <= slices + added; found++) {
            quantiles[2 * found] = (float)((step + (found + 0.5 - slices) / added) * width);
            quantiles[2 * found + 1] = -quantiles[2 * found];
        }
        slices += added;
    }
}

static fl_status read_value(erasing *erase, fl_arena *arena, fl_error *err)
{
    fl_texts given = erase->params->value;
    if (given.count == 1 && strcmp(given.values[0], "random") == 0) {
        erase->quantiles = fl_arena_new(arena, QUANTILES, sizeof *erase->quantiles);
        if (!erase->quantiles)
            return fl_fail_memory(err);
        find_quantiles(erase->quantiles);
        return FL_OK;
    }
    erase->values = fl_arena_new(arena, (size_t)given.count, sizeof *erase->values);
    if (!erase->values)
        return fl_fail_memory(err);
    for (int i = 0; i < given.count; i++)
        if (!fl_value_as_float(&(fl_value){ .kind = FL_VALUE_PLAIN, .text = given.values[i] },
                               &erase->values[i]))
            return fl_fail(err, FL_ERR_JOB,
                           "`value` holds '%s'; give a number, one for each channel, or random",
                           given.values[i]);
    return FL_OK;
}

static const char layout_fix[] = "move it after hwc2chw or to_tensor";

static fl_status check_values(const erasing *erase, const fl_type *type, fl_error *err)
{
    int count = erase->params->value.count;
    int64_t channels = type->rank == 3 ? type->shape[0] : type->rank == 2 ? 1 : FL_ANY_SIZE;
    if (count > 1 && channels != FL_ANY_SIZE && channels != count)
        return fl_fail(err, FL_ERR_DATA,
                       "`value` has %d numbers, but the image is %s; give one, or one for each channel",
                       count, fl_type_text(type).text);
    for (int i = 0; erase->values && i < count; i++)
        if (!fl_dtype_holds(type->dtype, erase->values[i]))
            return fl_fail(err, FL_ERR_DATA,
                           "`value` holds %g, which %s cannot; choose another, or erase after normalize",
                           erase->values[i], fl_dtype_name(type->dtype));
    return FL_OK;
}

static fl_status random_erasing_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const erasing_params *params = state;
    erasing *erase = binding->own;
    *erase = (erasing){ params, { fl_log(params->ratio.values[0]), fl_log(params->ratio.values[1]) } };
    fl_status status = read_value(erase, &binding->environment->arena, err);
    if (status == FL_OK)
        status = fl_bind_canvas(binding, false, layout_fix, err);
    return status == FL_OK ? fl_at_planning(check_values(erase, &binding->in.columns[0].type, err)) : status;
}

/* Empty if the image is to be left alone. */
static fl_box draw_patch(const erasing *erase, fl_extent image, fl_random *random)
{
    const erasing_params *params = erase->params;
    int64_t attempts = fl_random_unit(random) < params->prob ? params->max_attempts : 0;
    while (attempts-- > 0) {
        double area =
            (double)(image.height * image.width) * fl_random_between(random, FL_ENDS(params->scale));
        double ratio = fl_exp(fl_random_between(random, erase->log_ratio[0], erase->log_ratio[1]));
        fl_box patch = { .height = llround(sqrt(area * ratio)), .width = llround(sqrt(area / ratio)) };
        if (patch.height < image.height && patch.width < image.width) {
            patch.top = fl_random_inclusive(random, 0, image.height - patch.height);
            patch.left = fl_random_inclusive(random, 0, image.width - patch.width);
            return patch;
        }
    }
    return (fl_box){ 0 };
}

/* It may write DRAWS_PER_WORD - 1 values too many. */
static void draw_noise(float *noise, size_t count, const float *quantiles, bool is_normal, fl_random *random)
{
    for (size_t done = 0; done < count; done += DRAWS_PER_WORD) {
        uint64_t bits = fl_random_bits(random);
        for (size_t i = 0; i < DRAWS_PER_WORD; i++, bits >>= QUANTILE_BITS)
            noise[done + i] = is_normal ? quantiles[bits % QUANTILES] : (float)(uint8_t)bits;
    }
}

static fl_status paint(const erasing *erase, const fl_canvas *canvas, fl_dtype dtype, fl_box patch,
                       fl_context *context)
{
    size_t width = (size_t)patch.width, item_size = canvas->pixel_size;
    float *noise = fl_arena_alloc(&context->scratch, (width + DRAWS_PER_WORD) * sizeof *noise);
    if (!noise)
        return fl_fail_memory(&context->error);
    for (int64_t plane = 0; plane < canvas->planes; plane++) {
        char *first = fl_canvas_at(canvas, plane, patch.top, patch.left);
        for (int64_t y = 0; y < patch.height; y++) {
            char *row = fl_canvas_at(canvas, plane, patch.top + y, patch.left);
            if (erase->quantiles) {
                draw_noise(noise, width, erase->quantiles, fl_dtype_is_float(dtype), &context->random);
                fl_cast(row, dtype, noise, FL_F32, width);
            } else if (y > 0) {
                memcpy(row, first, width * item_size);
            } else {
                const double *value = &erase->values[plane % erase->params->value.count];
                for (size_t x = 0; x < width; x++)
                    fl_cast(row + x * item_size, dtype, value, FL_F64, 1);
            }
        }
    }
    return FL_OK;
}

static fl_status random_erasing_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                      fl_context *context)
{
    fl_status status = fl_check_canvas(&in->type, false, layout_fix, &context->error);
    if (status == FL_OK)
        status = check_values(state, &in->type, &context->error);
    if (status != FL_OK)
        return status;
    fl_box patch = draw_patch(state, fl_canvas_extent(&in->type, false), &context->random);
    if (patch.height == 0 || patch.width == 0) {
        *out = *in;
        return FL_OK;
    }
    fl_canvas canvas;
    status = fl_canvas_open(in, false, out, &canvas, context);
    return status == FL_OK ? paint(state, &canvas, in->type.dtype, patch, context) : status;
}

static const fl_param random_erasing_table[] = {
    FL_PARAM(FLOAT, erasing_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance of erasing."),
    FL_PARAM(FLOATS, erasing_params, scale, .is_range = true, .preset = "[0.02, 0.33]", .min = 0, .max = 1,
             .min_count = 2, .max_count = 2,
             .help = "The range of the rectangle's share of the image's area, drawn uniformly."),
    FL_PARAM(FLOATS, erasing_params, ratio, .is_range = true, .preset = "[0.3, 3.3]", .min = 1e-6, .max = 1e6,
             .min_count = 2, .max_count = 2,
             .help = "The range of its height over its width, drawn log-uniformly as in torchvision."),
    FL_PARAM(TEXTS, erasing_params, value, .preset = "0", .min_count = 1,
             .help = "A number, one for each channel, or random: standard normal noise for floats, and "
                     "uniform noise from 0 to 255 for integers."),
    FL_PARAM(BOOL, erasing_params, inplace, .preset = "false",
             .help = "Has no effect: no op changes its input."),
    FL_PARAM(INT, erasing_params, max_attempts, .preset = "10", .min = 1, .max = 100000,
             .help = "Draws that may fail to fit the image before it is left alone."),
    { 0 },
};

const fl_def fl_op_random_erasing = {
    .name = "random_erasing",
    .summary = "Paint over a random rectangle of a [C, H, W] image of any type, by chance.",
    .version = 1,
    .params = random_erasing_table,
    .state_size = sizeof(erasing),
    .bind = random_erasing_bind,
    .apply = random_erasing_apply,
    .random = true,
    /* This lets its input stay pending, to be rendered straight into the batch and painted over there. */
    .amends = FL_AMENDS_TABLE,
};
