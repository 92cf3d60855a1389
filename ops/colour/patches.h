/* Painting over rectangles of an image of any type, in either layout. */
#pragma once

#include "ops/checks.h"

typedef struct fl_canvas {
    char *data;
    fl_extent extent;
    int64_t planes;
    size_t pixel_size; /* Within one plane. */
} fl_canvas;

/* As the checks in ops/checks.h: one image, as [H, W] or in the given layout. `layout_fix` is the advice. */
FL_NODISCARD fl_status fl_check_canvas(const fl_type *type, bool is_hwc, const char *layout_fix,
                                       fl_error *err);

/* The same at planning. */
FL_NODISCARD fl_status fl_bind_canvas(const fl_binding *binding, bool is_hwc, const char *layout_fix,
                                      fl_error *err);

fl_extent fl_canvas_extent(const fl_type *type, bool is_hwc);

/* Put the pixels of `in`, which may be pending, in `out`, to be painted over. */
FL_NODISCARD fl_status fl_canvas_open(const fl_tensor *in, bool is_hwc, fl_tensor *out, fl_canvas *canvas,
                                      fl_context *context);

static inline void *fl_canvas_at(const fl_canvas *canvas, int64_t plane, int64_t y, int64_t x)
{
    return canvas->data +
           (size_t)((plane * canvas->extent.height + y) * canvas->extent.width + x) * canvas->pixel_size;
}
