#include "cli/preview/canvas.h"

#include <math.h>

#include <png.h>

canvas canvas_create(int width, int height, colour background)
{
    canvas whole = { allocate((size_t)width * (size_t)height, sizeof(colour)), width, height, width };
    canvas_fill(whole, (rectangle){ 0, 0, width, height }, background);
    return whole;
}

canvas canvas_part(canvas whole, rectangle area)
{
    return (canvas){ whole.pixels + (size_t)area.top * (size_t)whole.stride + area.left, area.width,
                     area.height, whole.stride };
}

void canvas_blend(canvas target, int x, int y, colour paint, double opacity)
{
    if (x < 0 || y < 0 || x >= target.width || y >= target.height)
        return;
    uint8_t *rgb = target.pixels[(size_t)y * (size_t)target.stride + (size_t)x].rgb;
    for (int i = 0; i < 3; i++)
        rgb[i] = (uint8_t)lround(rgb[i] + (paint.rgb[i] - rgb[i]) * opacity);
}

void canvas_fill(canvas target, rectangle area, colour paint)
{
    for (int y = area.top; y < area.top + area.height; y++)
        for (int x = area.left; x < area.left + area.width; x++)
            canvas_blend(target, x, y, paint, 1);
}

bool canvas_write_png(canvas whole, FILE *file)
{
    png_image image = { .version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)whole.width,
                        .height = (png_uint_32)whole.height,
                        .format = PNG_FORMAT_RGB };
    return png_image_write_to_stdio(&image, file, 0, whole.pixels, 0, NULL);
}

colour colour_of_class(int64_t label)
{
    /* Steps of the golden angle around the hues. */
    double hue = (double)(label % 100000) * 2.399963;
    colour paint;
    for (int i = 0; i < 3; i++)
        paint.rgb[i] = (uint8_t)lround(fmin(255, 160 + 125 * cos(hue - i * 2 * M_PI / 3)));
    return paint;
}
