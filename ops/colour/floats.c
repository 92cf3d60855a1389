#include "ops/colour/floats.h"

#include <math.h>

#include "ops/view/amend.h"

typedef struct floats {
    const float *from;
    float *to;
    size_t count, channels;
} floats;

static fl_status begin(fl_tensor image, fl_tensor *out, floats *values, fl_context *context)
{
    const fl_type type = image.type;
    fl_status status = fl_view_begin_unfused(&image, &type, out, context);
    size_t count = status == FL_OK ? out->size / sizeof(float) : 0;
    *values = (floats){ image.data, out->data, count, (size_t)fl_channels_of(&type) };
    return status;
}

static float grey_of(const float *pixel, size_t channels)
{
    return channels == 1 ? *pixel : 0.299f * pixel[0] + 0.587f * pixel[1] + 0.114f * pixel[2];
}

static float blend(float base, float value, double amount)
{
    return base + (float)amount * (value - base);
}

fl_status fl_float_brightness(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    floats v;
    fl_status status = begin(*in, out, &v, context);
    for (size_t i = 0; i < v.count; i++)
        v.to[i] = blend(0, v.from[i], amount);
    return status;
}

fl_status fl_float_contrast(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    floats v;
    fl_status status = begin(*in, out, &v, context);
    if (status != FL_OK)
        return status;
    double sum = 0;
    for (size_t i = 0; i < v.count; i += v.channels)
        sum += grey_of(v.from + i, v.channels);
    float mean = (float)(sum * (double)v.channels / (double)v.count);
    for (size_t i = 0; i < v.count; i++)
        v.to[i] = blend(mean, v.from[i], amount);
    return FL_OK;
}

fl_status fl_float_saturation(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    floats v;
    fl_status status = begin(*in, out, &v, context);
    for (size_t pixel = 0; pixel < v.count; pixel += v.channels) {
        float grey = grey_of(v.from + pixel, v.channels);
        for (size_t i = pixel; i < pixel + v.channels; i++)
            v.to[i] = blend(grey, v.from[i], amount);
    }
    return status;
}

/* The mean of 3 x 3 pixels, with the middle one counted five times. */
static float smoothed(const float *middle, size_t step, size_t stride)
{
    const float *corner = middle - stride - step;
    float sum = 4 * *middle;
    for (size_t y = 0; y < 3; y++)
        for (size_t x = 0; x < 3; x++)
            sum += corner[y * stride + x * step];
    return sum / 13;
}

fl_status fl_float_sharpness(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    floats v;
    fl_status status = begin(*in, out, &v, context);
    size_t stride = (size_t)in->type.shape[1] * v.channels;
    for (size_t row = 0; row < v.count; row += stride) {
        bool is_inner_row = row > 0 && row + stride < v.count;
        for (size_t x = 0; x < stride; x++) {
            const float *value = v.from + row + x;
            bool is_inner = is_inner_row && x >= v.channels && x + v.channels < stride;
            v.to[row + x] = is_inner ? blend(smoothed(value, v.channels, stride), *value, amount) : *value;
        }
    }
    return status;
}

/* Hues are in sixths of the circle. */
static void turn_hue(float *to, const float *from, float turn)
{
    float red = from[0], green = from[1], blue = from[2];
    float top = fmaxf(red, fmaxf(green, blue)), chroma = top - fminf(red, fminf(green, blue));
    float hue = chroma == 0    ? 0
                : top == red   ? (green - blue) / chroma
                : top == green ? 2 + (blue - red) / chroma
                               : 4 + (red - green) / chroma;
    for (int channel = 0; channel < FL_RGB_CHANNELS; channel++) {
        float angle = hue + turn + (float)(5 - 2 * channel);
        angle -= 6 * floorf(angle / 6);
        to[channel] = top - chroma * fmaxf(fminf(fminf(angle, 4 - angle), 1), 0);
    }
}

fl_status fl_float_hue(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    floats v;
    fl_status status = begin(*in, out, &v, context);
    for (size_t i = 0; i < v.count; i += FL_RGB_CHANNELS)
        turn_hue(v.to + i, v.from + i, (float)(6 * amount));
    return status;
}
