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

/* What the rows of one warp share. */
typedef struct drawing {
    const fl_warping *warping;
    fl_grid grid;
    fl_dtype dtype;
    double *blended; /* Room for a row, if the grid has been widened. */
    const void *filled;
} drawing;

/* Fill a row but for `count` pixels after the first `before`, and give the place of those. */
static uint8_t *fill_around(const drawing *self, const fl_tensor *out, int64_t y, int64_t before,
                            int64_t count)
{
    int64_t width = self->warping->size.width;
    size_t pixel_size = self->grid.pixel_size;
    uint8_t *part = (uint8_t *)out->data + (size_t)(y * width + before) * pixel_size;
    memcpy(part - (size_t)before * pixel_size, self->filled, (size_t)before * pixel_size);
    memcpy(part + (size_t)count * pixel_size, self->filled, (size_t)(width - before - count) * pixel_size);
    return part;
}

static void draw_affine(const drawing *self, const fl_tensor *out)
{
    const fl_warping *warping = self->warping;
    lattice points = lattice_of(warping);
    for (int64_t y = 0; y < warping->size.height; y++) {
        int64_t before;
        fl_line line = visible_part(points.row, &self->grid, &before);
        points.row.x += points.down_x;
        points.row.y += points.down_y;
        uint8_t *part = fill_around(self, out, y, before, line.count);
        if (line.count == 0)
            continue;
        if (self->blended) {
            fl_sample_doubles(self->blended, &self->grid, line, warping->interpolation);
            fl_store_rounded(part, self->dtype, self->blended, (size_t)(line.count * self->grid.channels));
        } else if (warping->interpolation == FL_NEAREST) {
            fl_sample_nearest(part, &self->grid, line);
        } else {
            fl_sample_bytes(part, &self->grid, line, warping->interpolation);
        }
    }
}

/* The image's outline is convex, so each row crosses it once. Returns how many pixels show it. */
static int64_t project_row(const drawing *self, const fl_projection *inverse, int64_t y, fl_position *points,
                           int64_t *before)
{
    double width = (double)self->grid.width, height = (double)self->grid.height;
    int64_t count = 0;
    *before = 0;
    for (int64_t x = 0; x < self->warping->size.width; x++) {
        fl_point source = fl_projection_apply(inverse, (fl_point){ (double)x + 0.5, (double)y + 0.5 });
        if (source.x >= 0 && source.x < width && source.y >= 0 && source.y < height)
            points[count++] =
                (fl_position){ (int64_t)(source.x * FL_ONE_PIXEL), (int64_t)(source.y * FL_ONE_PIXEL) };
        else if (count > 0)
            break;
        else
            ++*before;
    }
    return count;
}

static fl_status draw_projected(const drawing *self, const fl_tensor *out, fl_context *context)
{
    const fl_warping *warping = self->warping;
    const fl_projection inverse = fl_projection_invert(warping->projection);
    fl_position *points = fl_arena_alloc(&context->scratch, (size_t)warping->size.width * sizeof *points);
    if (!points)
        return fl_fail_memory(&context->error);
    for (int64_t y = 0; y < warping->size.height; y++) {
        int64_t before, count = project_row(self, &inverse, y, points, &before);
        uint8_t *part = fill_around(self, out, y, before, count);
        for (int64_t i = 0; self->blended && i < count; i++)
            fl_sample_doubles(self->blended + i * self->grid.channels, &self->grid,
                              (fl_line){ points[i].x, points[i].y, .count = 1 }, warping->interpolation);
        if (self->blended)
            fl_store_rounded(part, self->dtype, self->blended, (size_t)(count * self->grid.channels));
        else
            fl_sample_scattered(part, &self->grid, points, count, warping->interpolation);
    }
    return FL_OK;
}

static fl_status draw(const fl_tensor *image, const fl_warping *warping, const fl_tensor *out,
                      fl_context *context)
{
    fl_dtype dtype = image->type.dtype;
    int64_t channels = fl_channels_of(&image->type);
    drawing self = { warping,
                     { image->data, image->type.shape[0], image->type.shape[1], channels,
                       (size_t)channels * fl_dtype_size(dtype) },
                     dtype,
                     .filled = fl_filled_row(warping->fill, &out->type, &context->scratch) };
    bool is_wide = dtype != FL_U8 && warping->interpolation != FL_NEAREST;
    self.blended = is_wide ? widen(image, warping->size.width, &self.grid, &context->scratch) : NULL;
    if (!self.filled || (is_wide && !self.blended))
        return fl_fail_memory(&context->error);
    if (warping->projection)
        return draw_projected(&self, out, context);
    draw_affine(&self, out);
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
    return status == FL_OK ? draw(&image, warping, out, context) : status;
}
