#include "ops/geometry/border.h"

#include <string.h>

#include "base/numbers.h"
#include "ops/view/amend.h"

const char *const fl_border_mode_names[] = { "constant", "edge", "reflect", "symmetric", NULL };

fl_status fl_check_padding(fl_ints padding, fl_error *err)
{
    if (padding.count == 3)
        return fl_fail(err, FL_ERR_JOB,
                       "`padding` has 3 values; give one, [left and right, top and bottom], "
                       "or [left, top, right, bottom]");
    return FL_OK;
}

fl_padding fl_padding_given(fl_ints padding)
{
    int count = padding.count;
    const int64_t *values = padding.values;
    return count ? (fl_padding){ values[0], values[1 % count], values[2 % count], values[3 % count] }
                 : (fl_padding){ 0 };
}

#define FILLED (-1)

/* Where each output pixel along one axis comes from. */
typedef struct axis_map {
    int64_t start, length; /* The part of the image that is used. */
    int64_t *pixels;       /* Counted from `start`, or FILLED. */
} axis_map;

static int64_t source_of(int64_t position, int64_t size, fl_border_mode mode)
{
    if (position >= 0 && position < size)
        return position;
    if (mode == FL_BORDER_CONSTANT)
        return FILLED;
    if (mode == FL_BORDER_EDGE || size == 1)
        return position < 0 ? 0 : size - 1;
    int64_t repeats_edge = mode == FL_BORDER_SYMMETRIC, period = 2 * (size - 1 + repeats_edge);
    int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase - repeats_edge;
}

static bool map_axis(int64_t first, int64_t count, int64_t size, fl_border_mode mode, fl_arena *arena,
                     axis_map *out)
{
    int64_t *pixels = fl_arena_alloc(arena, (size_t)count * sizeof *pixels), least = size - 1, most = 0;
    if (!pixels)
        return false;
    for (int64_t i = 0; i < count; i++) {
        pixels[i] = source_of(first + i, size, mode);
        if (pixels[i] != FILLED) {
            least = FL_MIN(least, pixels[i]);
            most = FL_MAX(most, pixels[i]);
        }
    }
    for (int64_t i = 0; i < count; i++)
        if (pixels[i] != FILLED)
            pixels[i] -= least;
    /* At least one pixel, so that a bad file fails even when the crop holds nothing but fill. */
    *out = (axis_map){ least, FL_MAX(most - least + 1, 1), pixels };
    return true;
}

static fl_status assemble(const fl_tensor *part, fl_box box, int64_t image_width, const axis_map *rows,
                          const axis_map *columns, const fl_border *border, char *out, fl_context *context)
{
    size_t pixel_size = (size_t)fl_channels_of(&part->type) * fl_dtype_size(part->type.dtype);
    size_t row_size = (size_t)box.width * pixel_size;
    fl_type row_type = part->type;
    row_type.shape[1] = box.width;
    const char *filled = fl_filled_row(border->fill, &row_type, &context->scratch);
    if (!filled)
        return fl_fail_memory(&context->error);
    /* The output columns from `begin` up to `end` lie within the image. */
    int64_t begin = FL_MIN(FL_MAX(-box.left, 0), box.width),
            end = FL_MAX(FL_MIN(image_width - box.left, box.width), begin);
    for (int64_t y = 0; y < box.height; y++, out += row_size) {
        if (rows->pixels[y] == FILLED) {
            memcpy(out, filled, row_size);
            continue;
        }
        const char *row = (const char *)part->data + (size_t)(rows->pixels[y] * columns->length) * pixel_size;
        for (int64_t x = 0, run; x < box.width; x += run) {
            bool is_filled = columns->pixels[x] == FILLED;
            run = x >= begin && x < end ? end - x : is_filled ? (x < begin ? begin : box.width) - x : 1;
            memcpy(out + (size_t)x * pixel_size,
                   is_filled ? filled : row + (size_t)columns->pixels[x] * pixel_size,
                   (size_t)run * pixel_size);
        }
    }
    return FL_OK;
}

/* `inside` is the part of the box that lies in the image. */
static fl_status add_border(const fl_tensor *in, fl_box box, fl_box inside, fl_ints fill, fl_tensor *out,
                            fl_context *context)
{
    fl_type row_type = in->type;
    row_type.shape[1] = box.width;
    const void *filled = fl_filled_row(fill, &row_type, &context->scratch);
    fl_tensor part;
    fl_status status = filled ? fl_view_crop(in, inside, &part, context) : fl_fail_memory(&context->error);
    box.top -= inside.top;
    box.left -= inside.left;
    return status == FL_OK ? fl_view_border(&part, box, filled, out, context) : status;
}

fl_status fl_crop_with_border(const fl_tensor *in, fl_box box, const fl_border *border, fl_tensor *out,
                              fl_context *context)
{
    fl_extent image = fl_extent_of(&in->type);
    fl_status status = fl_check_fill(border->fill, &in->type, &context->error);
    if (status == FL_OK)
        status = fl_image_check_made((fl_extent){ box.height, box.width }, image, &context->error);
    if (status != FL_OK)
        return status;
    fl_box inside = { FL_MAX(box.top, 0), FL_MAX(box.left, 0) };
    inside.height = FL_MIN(box.top + box.height, image.height) - inside.top;
    inside.width = FL_MIN(box.left + box.width, image.width) - inside.left;
    if (inside.height == box.height && inside.width == box.width)
        return fl_view_crop(in, box, out, context);
    if (border->mode == FL_BORDER_CONSTANT && inside.height > 0 && inside.width > 0)
        return add_border(in, box, inside, border->fill, out, context);

    axis_map rows, columns;
    if (!map_axis(box.top, box.height, image.height, border->mode, &context->scratch, &rows) ||
        !map_axis(box.left, box.width, image.width, border->mode, &context->scratch, &columns))
        return fl_fail_memory(&context->error);
    fl_type type = in->type;
    type.shape[0] = box.height;
    type.shape[1] = box.width;
    fl_tensor part;
    status =
        fl_view_crop(in, (fl_box){ rows.start, columns.start, rows.length, columns.length }, &part, context);
    if (status == FL_OK)
        status = fl_view_settle(&part, context);
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    return status == FL_OK ? assemble(&part, box, image.width, &rows, &columns, border, out->data, context)
                           : status;
}
