#include "ops/array/constants.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct pad_lists_params {
    const char *pad_value;
} pad_lists_params;

typedef struct pad_lists {
    fl_group group;
    fl_constants value;
} pad_lists;

static fl_status pad_lists_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_arena *arena = &binding->environment->arena;
    pad_lists *self = binding->own;
    fl_status status = fl_bind_lists(binding, &self->group, err);
    fl_type *type = &binding->out.columns->type;
    if (status == FL_OK)
        status = fl_constants_parse_one("pad_value", ((const pad_lists_params *)params)->pad_value, arena,
                                        &self->value, err);
    if (status == FL_OK && self->group.depth > 0)
        status = fl_dense_type(&self->group, NULL, self->group.depth, type, err);
    return fl_at_planning(status == FL_OK ? fl_constants_admit(&self->value, type, err) : status);
}

/* Copy items `first` to `end` of a level to the start of `out`. */
static void copy_items(const fl_group *group, const fl_tensor *in, int level, int64_t first, int64_t end,
                       fl_tensor out)
{
    if (level == 0) {
        const fl_tensor values = fl_tensor_span(in, first, end), part = fl_tensor_span(&out, 0, end - first);
        fl_strided_copy(fl_strided_of(&part), fl_strided_of(&values));
        return;
    }
    const int64_t *starts = in[group->offsets[level - 1]].data;
    for (int64_t i = first; i < end; i++)
        copy_items(group, in, level - 1, starts[i], starts[i + 1], fl_tensor_item(&out, i - first));
}

static fl_status pad_lists_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const pad_lists *self = state;
    const fl_group *group = &self->group;
    if (group->depth == 0) {
        *out = *in;
        return FL_OK;
    }
    fl_type type = in->type;
    char *item;
    fl_status status = fl_dense_type(group, in, group->depth, &type, &context->error);
    if (status == FL_OK)
        status = fl_constants_admit(&self->value, &type, &context->error);
    if (status == FL_OK)
        status = fl_check_growth(&in->type, &type, &context->error);
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    if (status == FL_OK)
        status = fl_constants_store(&self->value, &type, &item, context);
    if (status != FL_OK)
        return status;
    fl_strided_fill(fl_strided_of(out), item);
    copy_items(group, in, group->depth, 0, type.shape[0], *out);
    return FL_OK;
}

const fl_def fl_op_pad_lists = {
    .name = "pad_lists",
    .summary = "Make a nested column dense, with a dimension for each level and lists padded to the longest.",
    .matches = "tf.RaggedTensor.to_tensor, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, pad_lists_params, pad_value,
                     .help = "A number, or text for strings; by default 0 or empty."),
            { 0 },
        },
    .state_size = sizeof(pad_lists),
    .bind = pad_lists_bind,
    .apply = pad_lists_apply,
    .general = true,
};
