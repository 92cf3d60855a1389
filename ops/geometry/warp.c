#include "ops/geometry/warp.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/geometry/sampling.h"
#include "ops/view/amend.h"
#include "ops/view/resample_wide.h"

/* In pixels. Within this, no fixed-point position overflows. */
#define MAX_REACH 0x1p29

/* Pillow finds nearest pixels with this coarser fixed point, within the reach that it allows. */
#define PILLOW_BITS 16
#define PILLOW_REACH 0x1p15

/* The source of the first output pixel's centre, and the steps to the next pixel and the next row. */
typedef struct lattice {
    fl_line row;
    int64_t down_x, down_y;
} lattice;

static bool stays_within(const fl_warping *warping, double reach)
{
    for (int corner = 0; corner < 4; corner++) {
        fl_point point =
            fl_affine_apply(&warping->inverse, (fl_point){ corner & 1 ? (double)warping->size.width : 0,
                                                           corner & 2 ? (double)warping->size.height : 0 });
        if (!(fabs(point.x) < reach && fabs(point.y) < reach))
            return false;
    }
    return true;
}

static int64_t to_fixed(double value, int bits)
{
    return (int64_t)floor(ldexp(value, bits) + 0.5) * (FL_ONE_PIXEL >> bits);
}

static lattice lattice_of(const fl_warping *warping)
{
    const fl_affine *map = &warping->inverse;
    bool is_coarse = warping->interpolation == FL_NEAREST && (map->xy != 0 || map->yx != 0) &&
                     stays_within(warping, PILLOW_REACH);
    int bits = is_coarse ? PILLOW_BITS : FL_POSITION_BITS;
    fl_point first = fl_affine_apply(map, (fl_point){ 0.5, 0.5 });
    return (lattice){ { to_fixed(first.x, bits), to_fixed(first.y, bits), to_fixed(map->xx, bits),
                        to_fixed(map->yx, bits), warping->size.width },
                      to_fixed(map->xy, bits),
                      to_fixed(map->yy, bits) };
}

/* Narrow [*begin, *end) to the steps that land within `length` pixels. */
static void keep_inside(int64_t start, int64_t step, int64_t length, int64_t *begin, int64_t *end)
{
    int64_t last = length * FL_ONE_PIXEL - 1;
    if (step < 0) {
        start = last - start;
        step = -step;
    }
    if (start > last || (start < 0 && step == 0)) {
        *end = 0;
    } else if (step > 0) {
        *begin = FL_MAX(*begin, start < 0 ? fl_divide_up(-start, step) : 0);
        *end = FL_MIN(*end, (last - start) / step + 1);
    }
}

/* The part of a row that shows the grid, and how many pixels come before it. */
static fl_line visible_part(fl_line row, const fl_grid *grid, int64_t *before)
{
    int64_t begin = 0, end = row.count;
    keep_inside(row.x, row.step_x, grid->width, &begin, &end);
    keep_inside(row.y, row.step_y, grid->height, &begin, &end);
    *before = begin = FL_MIN(begin, end);
    return (fl_line){ row.x + begin * row.step_x, row.y + begin * row.step_y, row.step_x, row.step_y,
                      end - begin };
}

/* Types other than uint8 are blended as doubles. Returns room for one output row of them, or NULL. */
static double *widen(const fl_tensor *image, int64_t out_width, fl_grid *grid, fl_arena *arena)
{
    size_t count = fl_type_elements(&image->type);
    double *values = fl_arena_alloc(arena, (count + (size_t)(out_width * grid->channels)) * sizeof *values);
    if (!values)
        return NULL;
    fl_cast(values, FL_F64, image->data, image->type.dtype, count);
    grid->data = values;
    return values + count;
}

static fl_status draw_rows(const fl_tensor *image, const fl_warping *warping, const fl_tensor *out,
                           fl_context *context)
{
    fl_dtype dtype = image->type.dtype;
    int64_t channels = fl_channels_of(&image->type), width = warping->size.width;
    size_t pixel_size = (size_t)channels * fl_dtype_size(dtype);
    fl_grid grid = { image->data, image->type.shape[0], image->type.shape[1], channels, pixel_size };
    bool is_wide = dtype != FL_U8 && warping->interpolation != FL_NEAREST;
    double *blended = is_wide ? widen(image, width, &grid, &context->scratch) : NULL;
    const void *filled = fl_filled_row(warping->fill, &out->type, &context->scratch);
    if (!filled || (is_wide && !blended))
        return fl_fail_memory(&context->error);

    lattice points = lattice_of(warping);
    for (int64_t y = 0; y < warping->size.height; y++) {
        int64_t before;
        fl_line line = visible_part(points.row, &grid, &before);
        points.row.x += points.down_x;
        points.row.y += points.down_y;
        uint8_t *part = (uint8_t *)out->data + (size_t)(y * width + before) * pixel_size;
        memcpy(part - (size_t)before * pixel_size, filled, (size_t)before * pixel_size);
        memcpy(part + (size_t)line.count * pixel_size, filled,
               (size_t)(width - before - line.count) * pixel_size);
        if (line.count == 0)
            continue;
        if (is_wide) {
            fl_sample_doubles(blended, &grid, line, warping->interpolation);
            fl_store_rounded(part, dtype, blended, (size_t)(line.count * channels));
        } else if (warping->interpolation == FL_NEAREST) {
            fl_sample_nearest(part, &grid, line);
        } else {
            fl_sample_bytes(part, &grid, line, warping->interpolation);
        }
    }
    return FL_OK;
}

fl_status fl_warp(const fl_tensor *in, const fl_warping *warping, fl_tensor *out, fl_context *context)
{
    if (!stays_within(warping, MAX_REACH))
        return fl_fail(&context->error, FL_ERR_DATA,
                       "the warp reaches over %.0f pixels away; use a milder scale, shear or translation",
                       MAX_REACH);
    fl_tensor image = *in;
    fl_type type = in->type;
    type.shape[0] = warping->size.height;
    type.shape[1] = warping->size.width;
    fl_status status = fl_check_fill(warping->fill, &type, &context->error);
    if (status == FL_OK)
        status = fl_image_check_made(warping->size, fl_extent_of(&in->type), &context->error);
    if (status == FL_OK)
        status = fl_view_begin_unfused(&image, &type, out, context);
    return status == FL_OK ? draw_rows(&image, warping, out, context) : status;
}
