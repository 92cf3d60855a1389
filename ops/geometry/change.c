#include "ops/geometry/change.h"

#include <inttypes.h>

#include "ops/geometry/boxes.h"

static bool sizes_differ(int64_t a, int64_t b)
{
    return a != b && a != FL_ANY_SIZE && b != FL_ANY_SIZE;
}

static bool can_hold(fl_dtype dtype, int64_t value)
{
    if (dtype == FL_ANY_DTYPE)
        return true;
    int64_t stored, restored;
    fl_cast(&stored, dtype, &value, FL_I64, 1);
    fl_cast(&restored, FL_I64, &stored, dtype, 1);
    return restored == value;
}

static fl_status check_mask(const fl_type *mask, fl_extent image, int64_t fill, fl_error *err)
{
    if (mask->rank == 0 || mask->rank == 1)
        return fl_fail(err, FL_ERR_DATA,
                       "expected [H, W] or [H, W, C], got %s; decode it first, with its `column` and "
                       "`mode: unchanged`",
                       fl_type_text(mask).text);
    fl_status status = fl_check_image_any_layout(mask, err);
    if (status != FL_OK)
        return status;
    if (mask->rank >= 2 &&
        (sizes_differ(mask->shape[0], image.height) || sizes_differ(mask->shape[1], image.width)))
        return fl_fail(err, FL_ERR_DATA,
                       "it has height %" PRId64 " and width %" PRId64 ", but its image has height %" PRId64
                       " and width %" PRId64
                       "; check that the two belong together, and that every earlier geometric op has it "
                       "in `masks`",
                       mask->shape[0], mask->shape[1], image.height, image.width);
    if (!can_hold(mask->dtype, fill))
        return fl_fail(err, FL_ERR_DATA,
                       "%s cannot hold the `mask_fill` of %" PRId64
                       "; choose another, or add type_cast first",
                       fl_dtype_name(mask->dtype), fill);
    return FL_OK;
}

static int count_of(const fl_targets *targets)
{
    return targets->masks.count + targets->boxes.count + targets->box_labels.count;
}

typedef struct target {
    enum {
        MASK,
        BOXES,
        LABELS
    } kind;
    const char *name;
} target;

/* `input` counts the image, which is 0. */
static target target_at(const fl_targets *targets, int input)
{
    int mask = input - 1, boxes = mask - targets->masks.count, labels = boxes - targets->boxes.count;
    return boxes < 0    ? (target){ MASK, targets->masks.values[mask] }
           : labels < 0 ? (target){ BOXES, targets->boxes.values[boxes] }
                        : (target){ LABELS, targets->box_labels.values[labels] };
}

static fl_status check_target(const fl_targets *targets, target column, const fl_type *type, fl_extent image,
                              fl_error *err)
{
    static const char *const kinds[] = { "mask", "boxes", "box labels" };
    fl_status status = column.kind == MASK    ? check_mask(type, image, targets->mask_fill, err)
                       : column.kind == BOXES ? fl_check_boxes(type, err)
                                              : fl_check_box_labels(type, err);
    if (status != FL_OK)
        fl_error_prefix(err, "the %s '%s'", kinds[column.kind], column.name);
    return status;
}

fl_status fl_bind_targets(fl_binding *binding, const fl_targets *targets, fl_extent size, fl_error *err)
{
    if (targets->box_labels.count && !targets->boxes.count)
        return fl_fail(err, FL_ERR_JOB, "`box_labels` needs `boxes`; name the column of boxes too");
    for (int input = 1; input <= count_of(targets); input++) {
        target column = target_at(targets, input);
        fl_status status = fl_bind_input(binding, column.name, err);
        if (status != FL_OK)
            return status;
        fl_type *type = &binding->out.columns[input].type;
        status = check_target(targets, column, type, fl_bound_extent(binding), err);
        if (status != FL_OK)
            return fl_at_planning(status);
        if (column.kind == BOXES) {
            *type = fl_boxes_type(FL_ANY_SIZE);
        } else if (column.kind == LABELS && type->rank >= 1) {
            type->shape[0] = FL_ANY_SIZE;
        } else if (column.kind == MASK && type->rank >= 2) {
            type->shape[0] = size.height;
            type->shape[1] = size.width;
        }
    }
    return FL_OK;
}

fl_status fl_bind_change(fl_binding *binding, const fl_targets *targets, fl_extent size, fl_error *err)
{
    fl_status status = fl_bind_image(binding, size, err);
    return status == FL_OK ? fl_bind_targets(binding, targets, size, err) : status;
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
    fl_tensor *result = !!change.crop + !!change.resize + !!change.flip + !!change.warp > 1 ? &between : out;
    fl_status status = FL_OK;
    if (change.crop) {
        status = fl_crop_with_border(in, *change.crop, &change.border, result, context);
        change.crop = NULL;
    } else if (change.resize) {
        status = resize(&change, in, result, context);
        change.resize = NULL;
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
        warping = (fl_warping){ change.warp->inverse, change.warp->size, FL_NEAREST, change.border.fill };
        change.warp = &warping;
    }
    return move_pixels(change, in, out, context);
}

static fl_box_mapping mapping_of(const fl_change *change, fl_extent image)
{
    fl_box part = change->crop ? *change->crop : (fl_box){ 0, 0, image.height, image.width };
    fl_extent size = change->resize ? *change->resize : (fl_extent){ part.height, part.width };
    double across = (double)size.width / (double)part.width, down = (double)size.height / (double)part.height;
    fl_affine map = { across, 0, (double)-part.left * across, 0, down, (double)-part.top * down };
    if (change->flip && *change->flip == FL_HORIZONTAL)
        map = fl_affine_then(&map, &(fl_affine){ -1, 0, (double)size.width, 0, 1, 0 });
    if (change->flip && *change->flip == FL_VERTICAL)
        map = fl_affine_then(&map, &(fl_affine){ 1, 0, 0, 0, -1, (double)size.height });
    if (change->warp) {
        fl_affine forward = fl_affine_invert(&change->warp->inverse);
        map = fl_affine_then(&map, &forward);
        size = change->warp->size;
    }
    return (fl_box_mapping){ map, image, size };
}

fl_status fl_apply_change(const fl_change *change, const fl_targets *targets, const fl_tensor *in,
                          fl_tensor *out, fl_context *context)
{
    fl_extent image = fl_extent_of(&in->type);
    fl_survivors labelled = { 0 }, others;
    fl_status status = move_pixels(*change, in, out, context);
    for (int input = 1; input <= count_of(targets) && status == FL_OK; input++) {
        target column = target_at(targets, input);
        status = check_target(targets, column, &in[input].type, image, &context->error);
        if (status != FL_OK)
            break;
        if (column.kind == MASK) {
            status = move_mask(*change, &targets->mask_fill, &in[input], &out[input], context);
        } else if (column.kind == BOXES) {
            fl_box_mapping mapping = mapping_of(change, image);
            fl_survivors *survivors = input == 1 + targets->masks.count ? &labelled : &others;
            status = fl_move_boxes(&in[input], &mapping, &out[input], survivors, context);
        } else {
            status = fl_keep_labels(&in[input], &labelled, &out[input], context);
        }
        if (status == FL_ERR_DATA)
            fl_error_prefix(&context->error, "the column '%s'", column.name);
    }
    return status;
}
