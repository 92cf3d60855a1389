#include "ops/view/amend.h"

#include "formats/codecs.h"
#include "ops/kernels/kernels.h"
#include "ops/view/orient.h"
#include "ops/view/pending.h"
#include "ops/view/resample_wide.h"

bool fl_view_must_render(unsigned held, unsigned next)
{
    if (next & FL_AMENDS_DECODE || held & FL_AMENDS_STACK)
        return held != 0;
    if (held & FL_AMENDS_BORDER && next & (FL_AMENDS_CROP | FL_AMENDS_BORDER))
        return true;
    /* The fill goes through the table with the pixels. */
    if (held & FL_AMENDS_TABLE && next & FL_AMENDS_BORDER)
        return true;
    /* Resampling rounds, so it cannot be moved ahead of a table, a flip or another resampling. */
    if (next & FL_AMENDS_RESAMPLE)
        return held & ~(unsigned)(FL_AMENDS_DECODE | FL_AMENDS_CROP);
    /* After a change of layout, the first two dimensions are no longer the view's rows and columns. */
    return (held & FL_AMENDS_LAYOUT) && (next & ~(unsigned)FL_AMENDS_TABLE);
}

bool fl_view_can_hold(const fl_type *type)
{
    return (type->rank == 2 || type->rank == 3) && fl_image_check_extent(fl_extent_of(type), NULL) == FL_OK &&
           fl_channels_of(type) >= 1 && fl_channels_of(type) <= FL_MAX_IMAGE_CHANNELS;
}

fl_status fl_view_amend(fl_tensor *image, unsigned next, fl_context *context)
{
    if (image->view && fl_view_must_render(image->view->held, next)) {
        fl_status status = fl_view_settle(image, context);
        if (status != FL_OK)
            return status;
    }
    fl_view *view = fl_arena_alloc(&context->scratch, sizeof *view);
    if (!view)
        return fl_fail_memory(&context->error);
    fl_extent extent = fl_extent_of(&image->type);
    *view = image->view ? *image->view
                        : (fl_view){ .data = image->data,
                                     .size = image->size,
                                     .dtype = image->type.dtype,
                                     .channels = (int)fl_channels_of(&image->type),
                                     .full_width = extent.width,
                                     .window = { 0, 0, extent.height, extent.width } };
    view->held |= next;
    *image = (fl_tensor){ .type = image->type, .view = view };
    return FL_OK;
}

static fl_status set_upright(const fl_picture *picture, const fl_type *type, fl_tensor *out,
                             fl_context *context)
{
    if (fl_is_upright(picture->orientation)) {
        *out = (fl_tensor){ .type = *type, .data = picture->pixels, .size = fl_type_bytes(type) };
        return FL_OK;
    }
    fl_status status = fl_output(context, out, type);
    if (status == FL_OK)
        fl_orient(out->data, picture->pixels, picture->extent,
                  (size_t)picture->channels * fl_dtype_size(type->dtype), picture->orientation);
    return status;
}

fl_status fl_view_decode(const fl_tensor *in, fl_decoding decoding, const fl_node *decoder, bool reads_exif,
                         fl_picture *found, fl_tensor *out, fl_context *context)
{
    bool turns = decoding.apply_exif;
    decoding.apply_exif |= reads_exif;
    /* Only a JPEG is left pending. Other formats are known to be sound only once wholly decoded. */
    fl_picture picture;
    fl_status status =
        fl_image_decode(in->data, in->size, decoding, &context->scratch, &picture, &context->error);
    if (status != FL_OK)
        return status;
    *found = picture;
    if (!turns)
        picture.orientation = (fl_orientation){ 0 };
    fl_extent extent = fl_oriented_extent(picture.extent, picture.orientation);
    fl_type type = { picture.dtype, 3, { extent.height, extent.width, picture.channels } };
    if (picture.pixels)
        return set_upright(&picture, &type, out, context);

    *out = (fl_tensor){ .type = type, .data = in->data, .size = in->size };
    status = fl_view_amend(out, FL_AMENDS_DECODE, context);
    if (status == FL_OK) {
        out->view->decoder = decoder;
        out->view->stored = picture.extent;
        out->view->halvings = picture.halvings;
        out->view->orientation = picture.orientation;
    }
    return status;
}

fl_status fl_view_crop(const fl_tensor *in, fl_box box, fl_tensor *out, fl_context *context)
{
    *out = *in;
    fl_status status = fl_view_amend(out, FL_AMENDS_CROP, context);
    if (status != FL_OK)
        return status;
    fl_box *window = &out->view->window;
    window->top += out->view->flipped[FL_VERTICAL] ? window->height - box.top - box.height : box.top;
    window->left += out->view->flipped[FL_HORIZONTAL] ? window->width - box.left - box.width : box.left;
    out->type.shape[0] = window->height = box.height;
    out->type.shape[1] = window->width = box.width;
    return FL_OK;
}

static fl_status resample_now(fl_tensor image, const fl_resampling *resampling, fl_tensor *out,
                              fl_context *context)
{
    fl_type type = image.type;
    type.shape[0] = resampling->to.height;
    type.shape[1] = resampling->to.width;
    fl_status status = fl_view_begin_unfused(&image, &type, out, context);
    return status == FL_OK ? fl_resample_wide(&image, resampling, out, context) : status;
}

fl_status fl_view_resample(const fl_tensor *in, fl_extent to, fl_filter filter, fl_tensor *out,
                           fl_context *context)
{
    fl_resampling resampling = { filter, fl_extent_of(&in->type), to };
    if (to.height == resampling.from.height && to.width == resampling.from.width) {
        *out = *in;
        return FL_OK;
    }
    fl_status status = fl_image_check_made(to, resampling.from, &context->error);
    if (status == FL_OK) /* The image between the two passes. */
        status = fl_image_check_made((fl_extent){ resampling.from.height, to.width }, resampling.from,
                                     &context->error);
    if (status != FL_OK)
        return status;
    /* Picking whole bytes is the same for any type, as for a mask of bool. */
    if (in->type.dtype != FL_U8 &&
        !(filter.interpolation == FL_NEAREST && fl_dtype_size(in->type.dtype) == 1))
        return resample_now(*in, &resampling, out, context);

    *out = *in;
    status = fl_view_amend(out, FL_AMENDS_RESAMPLE, context);
    if (status != FL_OK)
        return status;
    fl_view *view = out->view;
    view->source_top = view->window.top;
    view->source_left = view->window.left;
    view->resampling = resampling;
    view->window = (fl_box){ 0, 0, to.height, to.width };
    out->type.shape[0] = to.height;
    out->type.shape[1] = to.width;
    return FL_OK;
}

fl_status fl_view_flip(const fl_tensor *in, fl_direction direction, fl_tensor *out, fl_context *context)
{
    *out = *in;
    fl_status status = fl_view_amend(out, FL_AMENDS_FLIP, context);
    if (status != FL_OK)
        return status;
    fl_view *view = out->view;
    int64_t length = direction == FL_VERTICAL ? view->window.height : view->window.width;
    view->flipped[direction] = !view->flipped[direction];
    view->margins[direction] = out->type.shape[direction] - length - view->margins[direction];
    return FL_OK;
}

fl_status fl_view_border(const fl_tensor *in, fl_box canvas, const void *filled, fl_tensor *out,
                         fl_context *context)
{
    *out = *in;
    fl_status status = fl_view_amend(out, FL_AMENDS_BORDER, context);
    if (status != FL_OK)
        return status;
    fl_view *view = out->view;
    view->margins[FL_VERTICAL] = -canvas.top;
    view->margins[FL_HORIZONTAL] = -canvas.left;
    view->filled = filled;
    out->type.shape[0] = canvas.height;
    out->type.shape[1] = canvas.width;
    view->canvas = fl_extent_of(&out->type);
    return FL_OK;
}

fl_status fl_view_stack(const fl_tensor *planes, const fl_type *type, fl_tensor *out, fl_context *context)
{
    fl_view *view = fl_arena_alloc(&context->scratch, sizeof *view);
    if (!view)
        return fl_fail_memory(&context->error);
    *view = (fl_view){ .held = FL_AMENDS_STACK, .dtype = FL_ANY_DTYPE, .planes = planes };
    *out = (fl_tensor){ .type = *type, .view = view };
    return FL_OK;
}

fl_status fl_view_unstack(fl_tensor stack, const fl_tensor **planes, fl_context *context)
{
    if (stack.view && stack.view->held & FL_AMENDS_STACK) {
        *planes = stack.view->planes;
        return FL_OK;
    }
    fl_tensor *each = fl_arena_new(&context->scratch, (size_t)stack.type.shape[0] + 1, sizeof *each);
    fl_status status = each ? fl_view_settle(&stack, context) : fl_fail_memory(&context->error);
    for (int64_t i = 0; status == FL_OK && i < stack.type.shape[0]; i++)
        each[i] = fl_tensor_item(&stack, i);
    *planes = each;
    return status;
}

fl_type fl_type_channels_first(const fl_type *type)
{
    fl_type result = *type;
    if (type->rank == 2)
        result.shape[result.rank++] = 1;
    if (result.rank >= 3) {
        int64_t *last = result.shape + result.rank - 3, channels = last[2];
        last[2] = last[1];
        last[1] = last[0];
        last[0] = channels;
    }
    return result;
}

static fl_status transpose_now(fl_tensor images, const fl_type *type, fl_tensor *out, fl_context *context)
{
    fl_status status = fl_view_begin_unfused(&images, type, out, context);
    if (status != FL_OK)
        return status;
    const int64_t *last = type->shape + type->rank - 3;
    size_t count = (size_t)last[1] * (size_t)last[2], item_size = fl_dtype_size(type->dtype);
    fl_pixels pixels = { count, (size_t)last[0], item_size, count * item_size };
    for (size_t done = 0; done < out->size; done += pixels.channels * pixels.plane_stride)
        fl_kernels()->split((char *)out->data + done, (const char *)images.data + done, &pixels);
    return FL_OK;
}

fl_status fl_view_channels_first(const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_type type = fl_type_channels_first(&in->type);
    if (!fl_view_can_hold(&in->type))
        return transpose_now(*in, &type, out, context);
    *out = *in;
    fl_status status = fl_view_amend(out, FL_AMENDS_LAYOUT, context);
    out->type = type;
    return status;
}
