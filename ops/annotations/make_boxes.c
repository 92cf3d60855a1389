#include <string.h>

#include "ops/annotations/boxes.h"
#include "ops/checks.h"
#include "ops/view/amend.h"

typedef enum box_format {
    XYXY,
    XYWH,
    CXCYWH,
    YXYX
} box_format;

typedef struct make_boxes_params {
    fl_texts coordinates;
    int format;
    bool normalized;
    const char *output;
} make_boxes_params;

static fl_status check_coordinates(const make_boxes_params *params, int column, const fl_type *type,
                                   fl_error *err)
{
    bool is_whole = params->coordinates.count == 1;
    bool is_list = type->rank == FL_ANY_RANK || type->rank == 1 || (type->rank == 0 && !is_whole);
    if ((is_list && type->dtype != FL_STRING) || (is_whole && fl_check_boxes(type, NULL) == FL_OK))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "expected %s in '%s', got %s; check `coordinates`",
                   is_whole ? "four numbers for each box" : "one number for each box",
                   params->coordinates.values[column], fl_type_text(type).text);
}

static fl_status make_boxes_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const make_boxes_params *params = state;
    int count = params->coordinates.count;
    if (count != 1 && count != FL_BOX_VALUES)
        return fl_fail(err, FL_ERR_JOB,
                       "`coordinates` has %d columns; give one with all four values, or one for each", count);
    fl_status status = params->normalized ? fl_bind_same_image(params, binding, err) : FL_OK;
    for (int i = 0; i < count && status == FL_OK; i++) {
        status = fl_bind_input(binding, params->coordinates.values[i], err);
        if (status == FL_OK)
            status = fl_at_planning(check_coordinates(params, i, &binding->in.columns[1 + i].type, err));
    }
    if (status != FL_OK)
        return status;
    binding->out.count = 2;
    binding->out.columns[1] =
        (fl_column){ params->output, fl_boxes_type(FL_ANY_SIZE),
                     .annotation = { FL_BOXES, binding->in.columns->name, .is_inferred = true } };
    return FL_OK;
}

static fl_status count_boxes(const make_boxes_params *params, const fl_tensor *columns, size_t *count,
                             fl_error *err)
{
    const char *const *names = params->coordinates.values;
    size_t first = fl_type_elements(&columns->type);
    for (int i = 0; i < params->coordinates.count; i++) {
        fl_status status = check_coordinates(params, i, &columns[i].type, err);
        if (status != FL_OK)
            return status;
        if (fl_type_elements(&columns[i].type) != first)
            return fl_fail(err, FL_ERR_DATA,
                           "'%s' has %zu values and '%s' has %zu; correct or remove the row", names[0], first,
                           names[i], fl_type_elements(&columns[i].type));
    }
    size_t values = first * (size_t)params->coordinates.count;
    if (values % FL_BOX_VALUES != 0)
        return fl_fail(err, FL_ERR_DATA,
                       "'%s' has %zu values, which is not four for each box; correct or remove the row",
                       names[0], values);
    *count = values / FL_BOX_VALUES;
    return FL_OK;
}

static void to_corners(float *out, const double given[FL_BOX_VALUES], box_format format, const double unit[2])
{
    for (int axis = 0; axis < 2; axis++) {
        int from = format == YXYX ? 1 - axis : axis;
        double first = given[from], second = given[from + 2];
        double low = format == CXCYWH ? first - second / 2 : first;
        double high = format == XYWH || format == CXCYWH ? low + second : second;
        out[axis] = (float)(low * unit[axis]);
        out[axis + 2] = (float)(high * unit[axis]);
    }
}

/* Labelling tools let a box reach a little past the edge, but not to twice the image's size. */
static bool is_in_pixels(const double given[FL_BOX_VALUES])
{
    return given[0] > 2 || given[1] > 2 || given[2] > 2 || given[3] > 2;
}

/* If all of a row's boxes are so, then so are the other rows', and `on_error` must not drop them all. */
static fl_status fail_units(const double given[FL_BOX_VALUES], bool are_all, fl_error *err)
{
    return fl_fail(err, are_all ? FL_ERR_JOB : FL_ERR_DATA,
                   "a box is [%g, %g, %g, %g], which are pixels and not fractions of the image's size; %s",
                   given[0], given[1], given[2], given[3],
                   are_all ? "remove `normalized`" : "correct or remove the row");
}

static fl_status make_boxes_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const make_boxes_params *params = state;
    size_t count = 0;
    double *columns[FL_BOX_VALUES] = { 0 };
    fl_status status = count_boxes(params, in + 1, &count, &context->error);
    bool is_whole = params->coordinates.count == 1;
    for (int i = 0; i < (is_whole ? 1 : FL_BOX_VALUES) && status == FL_OK; i++)
        status = fl_read_coordinates(in[1 + i], &columns[i], context);
    fl_type type = fl_boxes_type((int64_t)count);
    if (status == FL_OK)
        status = fl_output(context, &out[1], &type);
    if (status != FL_OK)
        return status;

    fl_extent image = params->normalized ? fl_extent_of(&in->type) : (fl_extent){ 1, 1 };
    double misfit[FL_BOX_VALUES] = { 0 };
    size_t misfits = 0;
    for (size_t box = 0; box < count; box++) {
        double given[FL_BOX_VALUES];
        for (size_t i = 0; i < FL_BOX_VALUES; i++)
            given[i] = is_whole ? columns[0][box * FL_BOX_VALUES + i] : columns[i][box];
        if (params->normalized && is_in_pixels(given) && misfits++ == 0)
            memcpy(misfit, given, sizeof misfit);
        to_corners((float *)out[1].data + box * FL_BOX_VALUES, given, (box_format)params->format,
                   (double[]){ (double)image.width, (double)image.height });
    }
    out[0] = in[0];
    return misfits > 0 ? fail_units(misfit, misfits == count, &context->error) : FL_OK;
}

static const char *const format_names[] = { "xyxy", "xywh", "cxcywh", "yxyx", NULL };

static const fl_param make_boxes_table[] = {
    FL_PARAM(TEXTS, make_boxes_params, coordinates, .required = true, .min_count = 1, .max_count = 4,
             .names_columns = true,
             .help = "Four columns of N values, in the order of `format`; or one, as [N, 4] or flat. "
                     "The boxes replace them."),
    FL_PARAM(CHOICE, make_boxes_params, format, .preset = "xyxy", .choices = format_names,
             .help = "Two corners; a corner and the size, as in COCO; the centre and the size, as in YOLO; "
                     "or two corners with y first."),
    FL_PARAM(BOOL, make_boxes_params, normalized, .preset = "false",
             .help = "The values are fractions of the width and height of the decoded image, which is the "
                     "op's `column`."),
    FL_PARAM(TEXT, make_boxes_params, output, .preset = "boxes", .help = "The name of the new column."),
    { 0 },
};

const fl_def fl_op_make_boxes = {
    .name = "make_boxes",
    .summary =
        "Build the boxes of an image, which then move with it: float32 [N, 4], as x1, y1, x2, y2 in pixels.",
    .matches = "The same arithmetic in NumPy, to float32's precision",
    .version = 2,
    .params = make_boxes_table,
    .bind = make_boxes_bind,
    .apply = make_boxes_apply,
    .amends = FL_AMENDS_CROP, /* It only reads the image's size, so the image stays pending. */
};
