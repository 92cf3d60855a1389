#include <string.h>

#include "formats/codecs.h"
#include "ops/checks.h"
#include "ops/view/amend.h"

typedef struct image_size_params {
    fl_texts output_columns;
    bool strict;
} image_size_params;

typedef struct image_size {
    int slot, columns;
    bool strict;
    fl_environment *environment;
    atomic_bool has_warned;
} image_size;

static const fl_type size_type = { FL_I32 };

static fl_status check_input(const fl_type *type, fl_error *err)
{
    return type->rank == 0 || type->rank == 1 ? fl_check_encoded(type, err) : fl_check_image(type, err);
}

static fl_status image_size_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const image_size_params *params = state;
    fl_arena *arena = &binding->environment->arena;
    image_size *self = binding->own;
    if (binding->row->batch_rank > 0)
        return fl_fail(err, FL_ERR_JOB, "it measures one image; move it before the batch");
    *self = (image_size){ 0, binding->in.count, params->strict, binding->environment };
    binding->takes_pending = true;
    const char *column = binding->node->column ? binding->node->column : binding->default_column;
    fl_status status = column ? fl_schema_find(&binding->in, column, &self->slot, err) : FL_OK;
    if (status == FL_OK && fl_schema_group(&binding->in, self->slot).depth > 0)
        return fl_fail(err, FL_ERR_JOB, "it measures one image, and column '%s' holds lists",
                       binding->in.columns[self->slot].name);
    if (status == FL_OK)
        status = fl_at_planning(check_input(&binding->in.columns[self->slot].type, err));
    for (int i = 0; i < params->output_columns.count && status == FL_OK; i++)
        status = fl_schema_add(&binding->out, arena, params->output_columns.values[i], &size_type, err);
    return status;
}

static fl_status measure(image_size *self, const fl_tensor *image, fl_extent *extent, fl_error *err)
{
    if (image->type.rank > 1) {
        *extent = fl_extent_of(&image->type);
        return FL_OK;
    }
    fl_status status = fl_image_measure(image->data, image->size, extent, err);
    if (status != FL_ERR_DATA || self->strict)
        return status;
    if (!atomic_exchange(&self->has_warned, true))
        fl_warn(self->environment, "a file that cannot be decoded gets the height and width 0, and so will "
                                   "any others; `feedline verify` lists them");
    *extent = (fl_extent){ 0 };
    return FL_OK;
}

static fl_status image_size_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    image_size *self = (image_size *)state;
    fl_tensor *height = &out[self->columns], *width = height + 1;
    fl_extent extent;
    fl_status status = check_input(&in[self->slot].type, &context->error);
    if (status == FL_OK)
        status = measure(self, &in[self->slot], &extent, &context->error);
    if (status == FL_OK)
        status = fl_output(context, height, &size_type);
    if (status == FL_OK)
        status = fl_output(context, width, &size_type);
    if (status != FL_OK)
        return status;
    memcpy(out, in, (size_t)self->columns * sizeof *in);
    *(int32_t *)height->data = (int32_t)extent.height;
    *(int32_t *)width->data = (int32_t)extent.width;
    return FL_OK;
}

static const fl_param image_size_table[] = {
    FL_PARAM(TEXTS, image_size_params, output_columns, .preset = "[height, width]", .min_count = 2,
             .max_count = 2, .help = "The names of the two new columns."),
    FL_PARAM(BOOL, image_size_params, strict, .preset = "true",
             .help = "With false, a file that cannot be measured gets 0 and 0, and is no bad row."),
    { 0 },
};

const fl_def fl_op_image_size = {
    .name = "image_size",
    .summary =
        "Add an image's height and width as the last two columns, int32. A file is not decoded for it.",
    .matches = "Pillow's Image.size, exactly",
    .version = 2,
    .params = image_size_table,
    .state_size = sizeof(image_size),
    .bind = image_size_bind,
    .apply = image_size_apply,
    .inputs = FL_EVERY_COLUMN,
};
