#include "ops/geometry/change.h"

#include <string.h>

#include "ops/annotations/keypoints.h"

fl_status fl_bind_mover(fl_binding *binding, fl_extent size, fl_error *err)
{
    fl_mover *self = fl_arena_new(&binding->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self =
        (fl_mover){ binding->node, binding->node->params, binding->in.columns->annotation.kind == FL_MASK };
    binding->state = self;
    return fl_bind_followers(binding, size, &self->followers, err);
}

fl_status fl_bind_change(fl_binding *binding, fl_extent size, fl_error *err)
{
    fl_status status = fl_bind_image(binding, size, err);
    return status == FL_OK ? fl_bind_mover(binding, size, err) : status;
}

static fl_status resize(const fl_change *change, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    if (!change->starts_vertically)
        return fl_view_resample(in, *change->resize, change->filter, out, context);
    fl_tensor between = { 0 };
    fl_status status = fl_view_resample(in, (fl_extent){ change->resize->height, in->type.shape[1] },
                                        change->filter, &between, context);
    return status == FL_OK ? fl_view_resample(&between, *change->resize, change->filter, out, context)
                           : status;
}

static fl_status move_pixels(fl_change change, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    /* Only the last step may write to the batch. */
    fl_tensor between = { 0 };
    fl_tensor *result =
        !!change.crop + !!change.resize + !!change.frame + !!change.flip + !!change.warp > 1 ? &between : out;
    fl_status status = FL_OK;
    if (change.crop) {
        status = fl_crop_with_border(in, *change.crop, &change.border, result, context);
        change.crop = NULL;
    } else if (change.resize) {
        status = resize(&change, in, result, context);
        change.resize = NULL;
    } else if (change.frame) {
        status = fl_crop_with_border(in, *change.frame, &change.border, result, context);
        change.frame = NULL;
    } else if (change.flip) {
        status = fl_view_flip(in, *change.flip, result, context);
        change.flip = NULL;
    } else if (change.warp) {
        status = fl_warp(in, change.warp, result, context);
    } else {
        *result = *in;
    }
    return status != FL_OK || result == out ? status : move_pixels(change, &between, out, context);
}

static fl_status move_mask(fl_change change, const int64_t *fill, const fl_tensor *in, fl_tensor *out,
                           fl_context *context)
{
    change.border.fill = (fl_ints){ 1, fill };
    /* Pillow's nearest takes the pixel under each centre, which is where every blending filter looks. */
    if (change.filter.interpolation != FL_NEAREST)
        change.filter = (fl_filter){ FL_NEAREST, .antialias = true };
    fl_warping warping;
    if (change.warp) {
        warping = *change.warp;
        warping.interpolation = FL_NEAREST;
        warping.fill = change.border.fill;
        change.warp = &warping;
    }
    return move_pixels(change, in, out, context);
}

static fl_mapping mapping_of(const fl_change *change, fl_extent image)
{
    fl_box part = change->crop ? *change->crop : (fl_box){ 0, 0, image.height, image.width };
    fl_extent size = change->resize ? *change->resize : (fl_extent){ part.height, part.width };
    double across = (double)size.width / (double)part.width, down = (double)size.height / (double)part.height;
    fl_affine map = { across, 0, (double)-part.left * across, 0, down, (double)-part.top * down };
    if (change->frame) {
        map.x0 -= (double)change->frame->left;
        map.y0 -= (double)change->frame->top;
        size = (fl_extent){ change->frame->height, change->frame->width };
    }
    if (change->flip && *change->flip == FL_HORIZONTAL)
        map = fl_affine_then(&map, &(fl_affine){ -1, 0, (double)size.width, 0, 1, 0 });
    if (change->flip && *change->flip == FL_VERTICAL)
        map = fl_affine_then(&map, &(fl_affine){ 1, 0, 0, 0, -1, (double)size.height });
    const fl_warping *warp = change->warp;
    if (warp && !warp->projection) {
        fl_affine forward = fl_affine_invert(&warp->inverse);
        map = fl_affine_then(&map, &forward);
    }
    return (fl_mapping){ map, warp ? warp->projection : NULL, image, warp ? warp->size : size,
                         change->keeping };
}

/* One follower on its way through a change. */
typedef struct passage {
    const fl_change *change;
    const fl_mapping *mapping;
    const fl_follower *follower;
    const fl_survivors *survivors; /* Of its boxes, or NULL. */
} passage;

/* Each mask stays pending, so a later crop spares the work on the rest, and on the objects that it drops. */
static fl_status move_stack(const passage *way, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    static const int64_t fill = 0;
    const fl_survivors *survivors = way->survivors;
    int64_t count = survivors ? survivors->count : in->type.shape[0];
    fl_type type = { in->type.dtype, 3, { count, way->mapping->to.height, way->mapping->to.width } };
    fl_status status = survivors ? fl_check_entries(in->type.shape[0], survivors, &context->error) : FL_OK;
    if (status != FL_OK || count == 0)
        return status == FL_OK ? fl_output(context, out, &type) : status;
    const fl_tensor *planes;
    fl_tensor *moved = fl_arena_new(&context->scratch, (size_t)count, sizeof *moved);
    status = moved ? fl_view_unstack(*in, &planes, context) : fl_fail_memory(&context->error);
    for (int64_t i = 0; i < count && status == FL_OK; i++)
        status = move_mask(*way->change, &fill, &planes[survivors ? survivors->numbers[i] : i], &moved[i],
                           context);
    return status == FL_OK ? fl_view_stack(moved, &type, out, context) : status;
}

static fl_status keep_channels(const fl_survivors *survivors, fl_tensor *masks, fl_context *context)
{
    fl_type type = masks->type;
    type.shape[2] = survivors->count;
    fl_tensor kept = { 0 };
    fl_status status = fl_view_begin_unfused(masks, &type, &kept, context);
    size_t size = fl_dtype_size(type.dtype), pixel_size = (size_t)survivors->total * size;
    char *to = kept.data;
    for (size_t at = 0; status == FL_OK && at < masks->size; at += pixel_size)
        for (int64_t i = 0; i < survivors->count; i++)
            to = mempcpy(to, (const char *)masks->data + at + (size_t)survivors->numbers[i] * size, size);
    *masks = kept;
    return status;
}

static fl_status move_channels(const passage *way, fl_tensor masks, fl_tensor *out, fl_context *context)
{
    const fl_survivors *survivors = way->survivors;
    bool drops = survivors && survivors->count < survivors->total &&
                 fl_follower_has_channels_for(way->follower, &masks.type, survivors->total);
    fl_status status = drops ? keep_channels(survivors, &masks, context) : FL_OK;
    if (status != FL_OK)
        return status;
    if (fl_channels_of(&masks.type) > 0)
        return move_mask(*way->change, &way->follower->annotation.fill, &masks, out, context);
    return fl_output(
        context, out,
        &(fl_type){ masks.type.dtype, 3, { way->mapping->to.height, way->mapping->to.width, 0 } });
}

static fl_status move_keypoints(const passage *way, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_tensor kept = { 0 };
    bool has_boxes = way->survivors && in->type.rank != 2;
    fl_status status = has_boxes ? fl_keep_labels(in, way->survivors, &kept, context) : FL_OK;
    return status == FL_OK ? fl_move_keypoints(has_boxes ? &kept : in, way->mapping,
                                               way->follower->annotation.flip_pairs, out, context)
                           : status;
}

static fl_status move_follower(const passage *way, const fl_tensor *in, fl_tensor *out, fl_survivors *own,
                               fl_context *context)
{
    const fl_annotation *annotation = &way->follower->annotation;
    if (annotation->kind == FL_BOXES) {
        fl_status status =
            annotation->has_moved || way->change->is_further ? FL_OK : fl_check_box_units(in, context);
        return status == FL_OK ? fl_move_boxes(in, way->mapping, out, own, context) : status;
    }
    if (fl_follower_is_stacked(way->follower, &in->type, way->mapping->from))
        return move_stack(way, in, out, context);
    if (annotation->kind == FL_MASK)
        return move_channels(way, *in, out, context);
    if (annotation->kind == FL_KEYPOINTS)
        return move_keypoints(way, in, out, context);
    if (way->survivors)
        return fl_keep_labels(in, way->survivors, out, context);
    *out = *in;
    return FL_OK;
}

fl_status fl_move_followers(const fl_change *change, const fl_followers *followers, fl_extent image,
                            const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    if (followers->count == 0)
        return FL_OK;
    const fl_mapping mapping = mapping_of(change, image);
    fl_survivors *survivors = fl_arena_new(&context->scratch, (size_t)followers->count, sizeof *survivors);
    fl_status status = survivors ? FL_OK : fl_fail_memory(&context->error);
    /* Boxes go first, since they decide which objects are left. */
    for (int turn = 0; turn < 2 * followers->count && status == FL_OK; turn++) {
        int i = turn % followers->count;
        const fl_follower *follower = &followers->each[i];
        if ((follower->annotation.kind == FL_BOXES) != (turn < followers->count))
            continue;
        status = fl_check_follower(follower, &in[i].type, image, &context->error);
        if (status != FL_OK)
            break;
        passage way = { change, &mapping, follower,
                        follower->boxes >= 0 ? &survivors[follower->boxes] : NULL };
        status = move_follower(&way, &in[i], &out[i], &survivors[i], context);
        if (status == FL_ERR_DATA || status == FL_ERR_JOB)
            fl_error_prefix(&context->error, "the column '%s'", follower->name);
    }
    return status;
}

fl_status fl_apply_change(const fl_change *change, const fl_followers *followers, const fl_tensor *in,
                          fl_tensor *out, fl_context *context)
{
    fl_status status = move_pixels(*change, in, out, context);
    return status == FL_OK
               ? fl_move_followers(change, followers, fl_extent_of(&in->type), in + 1, out + 1, context)
               : status;
}
