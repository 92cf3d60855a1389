/* The adjustments that mix channels or neighbours, and so need the pixels. */
#include <math.h>
#include <string.h>

#include "ops/colour/adjust.h"
#include "ops/colour/floats.h"
#include "ops/kernels/colour.h"
#include "ops/kernels/kernels.h"
#include "ops/view/amend.h"

static fl_status pass_on(const fl_tensor *in, fl_tensor *out)
{
    *out = *in;
    return FL_OK;
}

static size_t pixel_count(const fl_tensor *image)
{
    return (size_t)(image->type.shape[0] * image->type.shape[1]);
}

fl_status fl_adjust_saturation(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    if (fl_channels_of(&in->type) == 1)
        return pass_on(in, out);
    if (in->type.dtype == FL_F32)
        return fl_float_saturation(in, amount, out, context);
    fl_tensor image = *in;
    fl_status status = fl_view_begin_unfused(&image, &in->type, out, context);
    if (status == FL_OK)
        fl_colour_kernels_chosen()->saturate(out->data, image.data, pixel_count(in), (float)amount);
    return status;
}

fl_status fl_adjust_hue(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    if (fl_channels_of(&in->type) == 1)
        return pass_on(in, out);
    if (in->type.dtype == FL_F32)
        return fl_float_hue(in, amount, out, context);
    fl_tensor image = *in;
    fl_status status = fl_view_begin_unfused(&image, &in->type, out, context);
    uint16_t turn = (uint16_t)lround(amount * (UINT16_MAX + 1));
    if (status == FL_OK)
        fl_colour_kernels_chosen()->turn_hue(out->data, image.data, pixel_count(in), turn);
    return status;
}

fl_status fl_adjust_sharpness(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    fl_extent extent = fl_extent_of(&in->type);
    if (extent.height < 3 || extent.width < 3)
        return pass_on(in, out);
    if (in->type.dtype == FL_F32)
        return fl_float_sharpness(in, amount, out, context);
    fl_tensor image = *in;
    fl_status status = fl_view_begin_unfused(&image, &in->type, out, context);
    if (status != FL_OK)
        return status;
    const uint8_t *from = image.data;
    uint8_t *to = out->data;
    size_t step = (size_t)fl_channels_of(&in->type), stride = (size_t)extent.width * step;
    size_t rim = stride + step, size = (size_t)extent.height * stride;
    /* One run over all the inner rows is fastest. The outermost pixels are then put back as they were. */
    fl_colour_kernels_chosen()->sharpen(to + rim, from + rim, size - 2 * rim, step, stride, (float)amount);
    memcpy(to, from, stride);
    for (size_t row = stride; row < size; row += stride)
        memcpy(to + row - step, from + row - step, 2 * step);
    memcpy(to + size - stride, from + size - stride, stride);
    return FL_OK;
}

fl_status fl_make_grey(const fl_tensor *in, int64_t channels, fl_tensor *out, fl_context *context)
{
    fl_type type = { FL_U8, 3, { in->type.shape[0], in->type.shape[1], channels } };
    fl_tensor image = *in;
    fl_status status = fl_view_begin_unfused(&image, &type, out, context);
    if (status != FL_OK)
        return status;
    if (fl_channels_of(&in->type) == FL_RGB_CHANNELS) {
        fl_colour_kernels_chosen()->grey(out->data, image.data, pixel_count(in), (size_t)channels);
        return FL_OK;
    }
    fl_pixels same_plane = { pixel_count(in), (size_t)channels, 1, 0 };
    fl_kernels()->interleave(out->data, image.data, &same_plane);
    return FL_OK;
}
