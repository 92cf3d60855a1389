#include "ops/colour/patches.h"

#include <string.h>

#include "ops/view/amend.h"

enum {
    MOST_USUAL_CHANNELS = 4
};

static fl_status fail_layout(const fl_type *type, bool is_hwc, const char *layout_fix, fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB, "expected %s, got %s; %s", is_hwc ? "[H, W, C]" : "[C, H, W]",
                   fl_type_text(type).text, fl_advice(layout_fix).message);
}

static bool is_few(int64_t size)
{
    return size != FL_ANY_SIZE && size <= MOST_USUAL_CHANNELS;
}

fl_status fl_check_canvas(const fl_type *type, bool is_hwc, const char *layout_fix, fl_error *err)
{
    if (type->rank != 3 || type->dtype == FL_STRING)
        return fl_check_image_any_layout(type, err);
    int64_t channels = type->shape[is_hwc ? 2 : 0], other_end = type->shape[is_hwc ? 0 : 2];
    if (!is_few(channels) &&
        (is_few(other_end) || fl_looks_like_channels(other_end, type->shape[1], channels)))
        return fail_layout(type, is_hwc, layout_fix, err);
    fl_extent extent = fl_canvas_extent(type, is_hwc);
    return fl_check_image_any_layout(&(fl_type){ type->dtype, 3, { extent.height, extent.width, channels } },
                                     err);
}

fl_status fl_bind_canvas(const fl_binding *binding, bool is_hwc, const char *layout_fix, fl_error *err)
{
    const fl_column *column = binding->in.columns;
    fl_status status = fl_check_unbatched(binding, err);
    if (status == FL_OK && is_hwc && column->pixels.is_channels_first)
        return fail_layout(&column->type, is_hwc, layout_fix, err);
    return status == FL_OK ? fl_at_planning(fl_check_canvas(&column->type, is_hwc, layout_fix, err)) : status;
}

fl_extent fl_canvas_extent(const fl_type *type, bool is_hwc)
{
    const int64_t *sizes = type->shape + (is_hwc ? 0 : type->rank - 2);
    return (fl_extent){ sizes[0], sizes[1] };
}

fl_status fl_canvas_open(const fl_tensor *in, bool is_hwc, fl_tensor *out, fl_canvas *canvas,
                         fl_context *context)
{
    const fl_type *type = &in->type;
    fl_status status = in->view ? fl_view_render(in, out, context) : fl_output(context, out, type);
    if (status != FL_OK)
        return status;
    if (!in->view)
        memcpy(out->data, in->data, fl_type_bytes(type));
    *canvas =
        (fl_canvas){ .data = out->data,
                     .extent = fl_canvas_extent(type, is_hwc),
                     .planes = !is_hwc && type->rank == 3 ? type->shape[0] : 1,
                     .pixel_size = fl_dtype_size(type->dtype) * (size_t)(is_hwc ? fl_channels_of(type) : 1) };
    return FL_OK;
}
