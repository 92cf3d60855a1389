#include "ops/annotations/boxes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/view/view.h"

typedef struct rectangle {
    double x1, y1, x2, y2;
} rectangle;

fl_status fl_check_boxes(const fl_type *type, fl_error *err)
{
    bool has_shape = type->rank == FL_ANY_RANK || (type->rank == 1 && type->shape[0] == 0) ||
                     (type->rank == 2 && (type->shape[1] == FL_BOX_VALUES || type->shape[1] == FL_ANY_SIZE));
    if (has_shape && type->dtype != FL_STRING)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "expected numbers as [N, 4], got %s; build them with make_boxes",
                   fl_type_text(type).text);
}

fl_status fl_check_box_labels(const fl_type *type, fl_error *err)
{
    if (type->rank != 0)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "expected one entry for each box, got %s; leave a label of the whole image out of "
                   "`box_labels`",
                   fl_type_text(type).text);
}

fl_status fl_read_coordinates(fl_tensor tensor, double **values, fl_context *context)
{
    fl_status status = fl_view_settle(&tensor, context);
    if (status != FL_OK)
        return status;
    size_t count = fl_type_elements(&tensor.type);
    *values = fl_arena_alloc(&context->scratch, count * sizeof **values);
    if (!*values)
        return fl_fail_memory(&context->error);
    if (count > 0)
        fl_cast(*values, FL_F64, tensor.data, tensor.type.dtype, count);
    return FL_OK;
}

static rectangle whole(fl_extent image)
{
    return (rectangle){ 0, 0, (double)image.width, (double)image.height };
}

static rectangle overlap(rectangle a, rectangle b)
{
    return (rectangle){ FL_MAX(a.x1, b.x1), FL_MAX(a.y1, b.y1), FL_MIN(a.x2, b.x2), FL_MIN(a.y2, b.y2) };
}

static bool is_wider_than(rectangle box, double least)
{
    return box.x2 - box.x1 > least && box.y2 - box.y1 > least;
}

static rectangle around_moved(rectangle box, const fl_mapping *mapping)
{
    rectangle hull = { INFINITY, INFINITY, -INFINITY, -INFINITY };
    for (int corner = 0; corner < 4; corner++) {
        fl_point point =
            fl_map_point(mapping, (fl_point){ corner & 1 ? box.x2 : box.x1, corner & 2 ? box.y2 : box.y1 });
        hull = (rectangle){ FL_MIN(hull.x1, point.x), FL_MIN(hull.y1, point.y), FL_MAX(hull.x2, point.x),
                            FL_MAX(hull.y2, point.y) };
    }
    return hull;
}

static fl_status check_corners(rectangle box, int64_t number, fl_error *err)
{
    if (isfinite(box.x1 + box.y1 + box.x2 + box.y2) && box.x1 <= box.x2 && box.y1 <= box.y2)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "box %" PRId64 " is [%g, %g, %g, %g], which is not x1, y1, x2, y2; correct it, or convert "
                   "from another `format` with make_boxes",
                   number, box.x1, box.y1, box.x2, box.y2);
}

fl_status fl_check_box_units(const fl_tensor *boxes, fl_context *context)
{
    double *values;
    bool has_fraction = false;
    size_t count = fl_type_elements(&boxes->type);
    fl_status status = fl_read_coordinates(*boxes, &values, context);
    for (size_t i = 0; i < count && status == FL_OK; i++) {
        if (!(values[i] <= 1 + FL_SLIVER))
            return FL_OK;
        /* What a crop leaves in the corner starts at 0. */
        has_fraction |= i % FL_BOX_VALUES < 2 && values[i] > 0;
    }
    if (status != FL_OK || !has_fraction)
        return status;
    return fl_fail(
        &context->error, FL_ERR_JOB,
        "box 0 is [%g, %g, %g, %g] and none reaches past 1, so they are fractions and not pixels; convert "
        "them with make_boxes and `normalized: true`",
        values[0], values[1], values[2], values[3]);
}

static bool is_kept(rectangle box, rectangle moved, const fl_mapping *mapping)
{
    const fl_keeping *keeping = &mapping->keeping;
    /* As they will be stored. */
    float width = (float)moved.x2 - (float)moved.x1, height = (float)moved.y2 - (float)moved.y1;
    if (!is_wider_than(moved, FL_SLIVER) || FL_MIN(width, height) < keeping->min_size ||
        width * height < keeping->min_area)
        return false;
    fl_point centre = fl_map_point(mapping, (fl_point){ (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2 });
    return !keeping->needs_centre || (centre.x > 0 && centre.x < (double)mapping->to.width && centre.y > 0 &&
                                      centre.y < (double)mapping->to.height);
}

fl_status fl_move_boxes(const fl_tensor *in, const fl_mapping *mapping, fl_tensor *out,
                        fl_survivors *survivors, fl_context *context)
{
    double *values;
    fl_status status = fl_read_coordinates(*in, &values, context);
    if (status != FL_OK)
        return status;
    int64_t total = in->type.shape[0];
    *survivors =
        (fl_survivors){ total, 0, fl_arena_alloc(&context->scratch, (size_t)total * sizeof(int64_t)) };
    if (!survivors->numbers)
        return fl_fail_memory(&context->error);
    /* The upright box around a turned one can reach into the picture when the turned one does not. */
    fl_mapping backward = { fl_affine_invert(&mapping->forward) };
    rectangle seen = mapping->projection ? whole(mapping->from) : around_moved(whole(mapping->to), &backward);
    bool keeps_all = mapping->keeping.keeps_all;
    for (int64_t i = 0; i < total; i++) {
        rectangle box;
        memcpy(&box, values + i * FL_BOX_VALUES, sizeof box);
        status = check_corners(box, i, &context->error);
        if (status != FL_OK)
            return status;
        box = keeps_all ? box : overlap(box, whole(mapping->from));
        rectangle moved = around_moved(box, mapping);
        moved = keeps_all ? moved : overlap(moved, whole(mapping->to));
        if (keeps_all || (is_wider_than(overlap(box, seen), 0) && is_kept(box, moved, mapping))) {
            memcpy(values + survivors->count * FL_BOX_VALUES, &moved, sizeof moved);
            survivors->numbers[survivors->count++] = i;
        }
    }
    fl_type type = fl_boxes_type(survivors->count);
    status = fl_output(context, out, &type);
    if (status == FL_OK)
        fl_cast(out->data, type.dtype, values, FL_F64, fl_type_elements(&type));
    return status;
}

fl_status fl_check_entries(int64_t entries, const fl_survivors *survivors, fl_error *err)
{
    if (entries == survivors->total)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "it has %" PRId64 " entries for %" PRId64
                   " boxes; check the row, and that no function drops one without the other",
                   entries, survivors->total);
}

fl_status fl_keep_labels(const fl_tensor *in, const fl_survivors *survivors, fl_tensor *out,
                         fl_context *context)
{
    if (fl_check_entries(in->type.shape[0], survivors, &context->error) != FL_OK)
        return FL_ERR_DATA;
    if (survivors->count == survivors->total) {
        *out = *in;
        return FL_OK;
    }
    fl_tensor labels = *in;
    fl_type type = in->type;
    type.shape[0] = survivors->count;
    fl_status status = fl_view_settle(&labels, context);
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    size_t size = fl_type_bytes(&labels.type) / (size_t)survivors->total;
    for (int64_t i = 0; status == FL_OK && size > 0 && i < survivors->count; i++)
        memcpy((char *)out->data + (size_t)i * size,
               (const char *)labels.data + (size_t)survivors->numbers[i] * size, size);
    return status;
}
