#include "ops/colour/patches.h"

#include <string.h>

#include "ops/colour/inputs.h"
#include "ops/view/amend.h"

enum {
    MOST_USUAL_CHANNELS = 4
};

fl_status fl_check_canvas(const fl_type *type, bool is_hwc, fl_error *err)
{
    if (is_hwc || type->rank != 3 || type->dtype == FL_STRING)
        return fl_check_image(type, err);
    return fl_check_image(&(fl_type){ type->dtype, 3, { type->shape[1], type->shape[2], type->shape[0] } },
                          err);
}

static bool looks_like_channels(int64_t size)
{
    return size != FL_ANY_SIZE && size <= MOST_USUAL_CHANNELS;
}

fl_status fl_bind_canvas(const fl_binding *binding, bool is_hwc, const char *layout_fix, fl_error *err)
{
    const fl_type *type = &binding->in.columns[0].type;
    fl_status status = fl_check_unbatched(binding, err);
    if (status != FL_OK)
        return status;
    if (type->rank == 3 && !looks_like_channels(type->shape[is_hwc ? 2 : 0]) &&
        looks_like_channels(type->shape[is_hwc ? 0 : 2]))
        return fl_fail(err, FL_ERR_JOB, "expected %s, got %s; %s", is_hwc ? "[H, W, C]" : "[C, H, W]",
                       fl_type_text(type).text, layout_fix);
    return fl_at_planning(fl_check_canvas(type, is_hwc, err));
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
