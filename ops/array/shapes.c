#include "ops/array/shapes.h"

#include <string.h>

#include "base/numbers.h"

/* Empty and unknown dimensions count as 1, so that this also bounds every stride and loop. */
static int64_t bound_on_bytes(const fl_type *type)
{
    int64_t bytes = (int64_t)FL_MAX(fl_type_item_size(type), 1);
    for (int i = 0; i < type->rank; i++)
        bytes = fl_count_multiply(bytes, FL_MAX(type->shape[i], 1));
    return bytes;
}

fl_status fl_check_growth(const fl_type *in, const fl_type *out, fl_error *err)
{
    int64_t bytes = bound_on_bytes(out);
    if (bytes <= FL_MAX_ARRAY_BYTES || (bytes < FL_ENDLESS && bytes <= bound_on_bytes(in)))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "%s is beyond the limit of %s for an array; ask for a smaller shape",
                   fl_type_text(out).text, fl_size_text(FL_MAX_ARRAY_BYTES).text);
}

static fl_status follow(fl_type_rule *rule, const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    *out = *in;
    fl_status status = rule(state, in, out, err);
    return status == FL_OK ? fl_check_growth(in, out, err) : status;
}

fl_status fl_bind_by_rule(fl_type_rule *rule, fl_binding *binding, fl_error *err)
{
    const fl_type *in = &binding->in.columns->type;
    fl_type *out = &binding->out.columns->type;
    fl_status status = follow(rule, binding->state, in, out, err);
    fl_column_forget_pixels(binding->out.columns);
    if (in->item_size == 0) /* Strings of any width stay so, whatever joins them. */
        out->item_size = 0;
    return fl_at_planning(status);
}

fl_status fl_output_by_rule(fl_type_rule *rule, const void *state, const fl_tensor *in, fl_tensor *out,
                            fl_context *context)
{
    fl_type type;
    fl_status status = follow(rule, state, &in->type, &type, &context->error);
    return status == FL_OK ? fl_output(context, out, &type) : status;
}

fl_status fl_apply_by_rule(const fl_def *def, const void *state, const fl_tensor *in, fl_tensor *out,
                           fl_context *context)
{
    if (!def->apply) {
        *out = *in;
        return follow(def->type_rule, state, &in->type, &out->type, &context->error);
    }
    fl_status status = fl_output_by_rule(def->type_rule, state, in, out, context);
    return status == FL_OK ? def->apply(state, in, out, context) : status;
}

fl_status fl_set_rank(fl_type *type, int rank, fl_error *err)
{
    if (rank > FL_MAX_RANK)
        return fl_fail(err, FL_ERR_DATA, "%d dimensions would pass the limit of %d; ask for fewer", rank,
                       FL_MAX_RANK);
    type->rank = rank;
    return FL_OK;
}

fl_status fl_resolve_axes(fl_ints axes, int rank, int resolved[FL_MAX_RANK], unsigned *mask, fl_error *err)
{
    *mask = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.values[i];
        if (rank == 0)
            return fl_fail(err, FL_ERR_DATA, "a scalar has no axis %d; add expand_dims before it", axis);
        if (axis < -rank || axis >= rank)
            return fl_fail(err, FL_ERR_DATA, "there is no axis %d in %d dimensions; choose from %d to %d",
                           axis, rank, -rank, rank - 1);
        resolved[i] = axis < 0 ? axis + rank : axis;
        if (*mask >> resolved[i] & 1)
            return fl_fail(err, FL_ERR_DATA, "axis %d is named twice; name it once", resolved[i]);
        *mask |= 1U << resolved[i];
    }
    return FL_OK;
}

fl_status fl_reshape_type(fl_type *type, fl_ints shape, fl_error *err)
{
    const fl_type in = *type;
    int64_t have = 1, wanted = 1;
    bool is_known = in.rank != FL_ANY_RANK;
    for (int i = 0; i < in.rank; i++) {
        is_known &= in.shape[i] != FL_ANY_SIZE;
        have = fl_count_multiply(have, in.shape[i] == FL_ANY_SIZE ? 1 : in.shape[i]);
    }
    int open = -1;
    type->rank = shape.count;
    for (int i = 0; i < shape.count; i++) {
        type->shape[i] = shape.values[i];
        if (shape.values[i] != FL_ANY_SIZE)
            wanted = fl_count_multiply(wanted, shape.values[i]);
        else if (open >= 0)
            return fl_fail(err, FL_ERR_DATA, "only one size in `shape` may be -1; give the others");
        else
            open = i;
    }
    bool fits = open >= 0           ? wanted > 0 && (!is_known || have % wanted == 0)
                : is_known || !have ? have == wanted
                                    : wanted % have == 0;
    if (!fits)
        return fl_fail(err, FL_ERR_DATA, "%s cannot become %s; give a `shape` with as many elements",
                       fl_type_text(&in).text, fl_type_text(type).text);
    if (open >= 0 && is_known)
        type->shape[open] = have / wanted;
    return FL_OK;
}

fl_status fl_bind_lists(fl_binding *binding, fl_group *group, fl_error *err)
{
    *group = fl_schema_group(binding->row, binding->slots[0]);
    group->validity = -1;
    fl_status status = fl_bind_group(binding, group, err);
    binding->out.count = 1;
    return status;
}

fl_status fl_dense_type(const fl_group *group, const fl_tensor *in, int levels, fl_type *type, fl_error *err)
{
    if (in && !fl_group_is_sound(group, in))
        return fl_fail(err, FL_ERR_JOB,
                       "the column no longer fits its offsets; move it before the op that changed them");
    int rank = type->rank;
    fl_status status = rank > 0 ? fl_set_rank(type, rank + levels, err) : FL_OK;
    if (rank <= 0 || status != FL_OK)
        return status;
    memmove(type->shape + levels, type->shape, (size_t)rank * sizeof *type->shape);
    for (int axis = 0; axis <= levels; axis++)
        type->shape[axis] = !in ? FL_ANY_SIZE : axis == 0 ? fl_group_count(group, in, group->depth) : 0;
    for (int axis = 1; in && axis <= levels; axis++) {
        const int64_t *starts = in[group->offsets[group->depth - axis]].data;
        for (int64_t i = fl_group_count(group, in, group->depth - axis + 1); i-- > 0;)
            type->shape[axis] = FL_MAX(type->shape[axis], starts[i + 1] - starts[i]);
    }
    return FL_OK;
}
