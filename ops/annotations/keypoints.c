#include "ops/annotations/keypoints.h"

#include <inttypes.h>
#include <string.h>

enum {
    PLAIN_VALUES = 2,
    VALUES_WITH_VISIBILITY = 3
};

fl_status fl_check_keypoints(const fl_type *type, fl_ints flip_pairs, fl_error *err)
{
    if (type->dtype != FL_STRING && (type->rank == FL_ANY_RANK || (type->rank >= 1 && type->shape[0] == 0)))
        return FL_OK;
    int64_t values = type->rank == 2 || type->rank == 3 ? type->shape[type->rank - 1] : 0;
    if (type->dtype == FL_STRING ||
        (values != PLAIN_VALUES && values != VALUES_WITH_VISIBILITY && values != FL_ANY_SIZE))
        return fl_fail(err, FL_ERR_DATA,
                       "expected x, y and perhaps a visibility, as [N, K, 2 or 3] or [K, 2 or 3], got %s; "
                       "reshape it first",
                       fl_type_text(type).text);
    int64_t points = type->shape[type->rank - 2];
    for (int i = 0; i < flip_pairs.count && points != FL_ANY_SIZE; i++)
        if (flip_pairs.values[i] >= points)
            return fl_fail(err, FL_ERR_DATA,
                           "`flip_pairs` has keypoint %" PRId64 ", but there are only %" PRId64
                           "; count them from 0",
                           flip_pairs.values[i], points);
    return FL_OK;
}

static void move_point(double *values, bool has_visibility, const fl_mapping *mapping)
{
    if (has_visibility && values[0] == 0 && values[1] == 0 && values[2] == 0)
        return;
    fl_point moved = fl_map_point(mapping, (fl_point){ values[0], values[1] });
    values[0] = moved.x;
    values[1] = moved.y;
    bool is_inside = moved.x >= -FL_SLIVER && moved.x <= (double)mapping->to.width + FL_SLIVER &&
                     moved.y >= -FL_SLIVER && moved.y <= (double)mapping->to.height + FL_SLIVER;
    if (has_visibility && !is_inside && !mapping->keeping.keeps_all)
        memset(values, 0, VALUES_WITH_VISIBILITY * sizeof *values);
}

static void swap_sides(double *object, size_t width, fl_ints flip_pairs)
{
    for (int i = 0; i + 1 < flip_pairs.count; i += 2) {
        double *left = object + (size_t)flip_pairs.values[i] * width,
               *right = object + (size_t)flip_pairs.values[i + 1] * width;
        for (size_t value = 0; value < width; value++) {
            double held = left[value];
            left[value] = right[value];
            right[value] = held;
        }
    }
}

fl_status fl_move_keypoints(const fl_tensor *in, const fl_mapping *mapping, fl_ints flip_pairs,
                            fl_tensor *out, fl_context *context)
{
    double *values;
    fl_type type = in->type;
    type.dtype = FL_F32;
    size_t count = fl_type_elements(&type);
    fl_status status = fl_read_coordinates(*in, &values, context);
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    if (status != FL_OK || count == 0)
        return status;
    size_t width = (size_t)type.shape[type.rank - 1], object = width * (size_t)type.shape[type.rank - 2];
    for (size_t at = 0; at < count; at += width)
        move_point(values + at, width == VALUES_WITH_VISIBILITY, mapping);
    const fl_affine *map = &mapping->forward;
    for (size_t at = 0; at < count && map->xx * map->yy < map->xy * map->yx; at += object)
        swap_sides(values + at, width, flip_pairs);
    fl_cast(out->data, FL_F32, values, FL_F64, count);
    return FL_OK;
}
