#include "base/numbers.h"
#include "ops/annotations/keeping.h"
#include "ops/array/constants.h"
#include "ops/array/margins.h"
#include "ops/array/shapes.h"

/* In the order of fl_pad_mode. */
static const char *const modes[] = { "constant", "edge",    "reflect", "symmetric", "wrap", "linear_ramp",
                                     "maximum",  "minimum", "mean",    "median",    NULL };

typedef struct pad_array_params {
    fl_ints pad_width;
    int mode;
    fl_texts constant_values;
    fl_floats end_values;
    fl_ints stat_length;
} pad_array_params;

typedef struct pad_array {
    pad_array_params params;
    fl_constants constants;
} pad_array;

enum {
    BEFORE,
    AFTER
};

/* Which of a parameter's values is for this side: it has one, a pair, or a pair for each axis. */
static int place_of(int count, int axis, int side)
{
    return (2 * axis + side) % count;
}

static int64_t width_of(const pad_array_params *p, int axis, int side)
{
    return p->pad_width.values[place_of(p->pad_width.count, axis, side)];
}

static fl_status check_lists(const pad_array_params *p, const fl_type *in, fl_error *err)
{
    const struct {
        const char *name;
        int count;
        bool is_used;
    } lists[] = {
        { "pad_width", p->pad_width.count, true },
        { "constant_values", p->constant_values.count, p->mode == FL_PAD_CONSTANT },
        { "end_values", p->end_values.count, p->mode == FL_PAD_LINEAR_RAMP },
        { "stat_length", p->stat_length.count, p->mode >= FL_PAD_MAXIMUM },
    };
    for (size_t i = 0; i < FL_COUNT_OF(lists); i++) {
        int count = lists[i].count;
        if (count > 0 && !lists[i].is_used)
            return fl_fail(err, FL_ERR_DATA, "the mode %s has no use for `%s`; remove it, or change `mode`",
                           modes[p->mode], lists[i].name);
        if (count > 2 && (in->rank == FL_ANY_RANK ? count % 2 : count != 2 * in->rank))
            return fl_fail(
                err, FL_ERR_DATA,
                "`%s` has %d values for %s; give one, [before, after], or such a pair for each dimension",
                lists[i].name, count, fl_type_text(in).text);
    }
    return FL_OK;
}

static fl_status pad_array_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    const pad_array *self = state;
    const pad_array_params *p = &self->params;
    fl_status status = check_lists(p, in, err);
    if (status == FL_OK && p->mode >= FL_PAD_LINEAR_RAMP && in->dtype == FL_STRING)
        return fl_fail(err, FL_ERR_DATA, "the mode %s needs numbers; choose another for strings",
                       modes[p->mode]);
    for (int axis = 0; axis < in->rank && status == FL_OK; axis++) {
        int64_t added = width_of(p, axis, BEFORE) + width_of(p, axis, AFTER);
        if (added > 0 && in->shape[axis] == 0 && p->mode != FL_PAD_CONSTANT)
            return fl_fail(err, FL_ERR_DATA, "axis %d of %s is empty; only the mode constant can pad it",
                           axis, fl_type_text(in).text);
        out->shape[axis] = fl_size_add(in->shape[axis], added);
    }
    return status == FL_OK ? fl_constants_admit(&self->constants, out, err) : status;
}

static fl_status pad_array_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_arena *arena = &binding->environment->arena;
    pad_array *self = binding->own;
    self->params = *(const pad_array_params *)params;
    int rows = fl_row_axis(binding);
    binding->moves_pixels =
        width_of(&self->params, rows, BEFORE) + width_of(&self->params, rows + 1, BEFORE) > 0;
    fl_texts given = self->params.constant_values, zero = { 1, (const char *const[]){ NULL } };
    return fl_constants_parse("constant_values", given.count ? given : zero, arena, &self->constants, err);
}

/* `length` positions from `start`, forwards or backwards. */
static fl_strided leading_away(fl_strided array, int axis, int64_t start, int64_t length, bool backwards)
{
    array = fl_strided_part(array, axis, backwards ? start - 1 : start, length);
    array.strides[axis] *= backwards ? -1 : 1;
    return array;
}

/* `region` is padded along `axis` and those before it, and of the input's size along the rest. */
static fl_status fill_margin(const pad_array *self, fl_strided region, fl_dtype dtype, int axis, int side,
                             char *constants, fl_context *context)
{
    const pad_array_params *p = &self->params;
    int64_t start = width_of(p, axis, BEFORE), end = region.shape[axis] - width_of(p, axis, AFTER);
    int64_t edge = side == BEFORE ? start : end, used = end - start;
    if (p->stat_length.count)
        used = FL_MIN(used, p->stat_length.values[place_of(p->stat_length.count, axis, side)]);
    fl_margin margin = { leading_away(region, axis, edge, width_of(p, axis, side), side == BEFORE),
                         leading_away(region, axis, edge, used, side == AFTER), axis, dtype };
    fl_floats ends = p->end_values;
    if (p->mode == FL_PAD_CONSTANT)
        fl_strided_fill(margin.outside,
                        constants + (size_t)place_of(self->constants.count, axis, side) * region.item_size);
    else if (p->mode < FL_PAD_LINEAR_RAMP)
        fl_margin_repeat(&margin, (fl_pad_mode)p->mode);
    else if (p->mode == FL_PAD_LINEAR_RAMP)
        fl_margin_ramp(&margin, ends.count ? ends.values[place_of(ends.count, axis, side)] : 0);
    else
        return fl_margin_summarise(&margin, (fl_pad_mode)p->mode, context);
    return FL_OK;
}

static fl_status pad_array_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const pad_array *self = state;
    const pad_array_params *p = &self->params;
    char *constants = NULL;
    fl_status status = fl_constants_store(&self->constants, &out->type, &constants, context);
    if (status != FL_OK || out->size == 0)
        return status;
    /* As in NumPy, each axis is padded in turn, and takes in the margins of those before it. */
    fl_strided regions[FL_MAX_RANK + 1];
    int rank = in->type.rank;
    regions[rank] = fl_strided_of(out);
    for (int axis = rank - 1; axis >= 0; axis--)
        regions[axis] =
            fl_strided_part(regions[axis + 1], axis, width_of(p, axis, BEFORE), in->type.shape[axis]);
    fl_strided_copy(regions[0], fl_strided_of(in));
    for (int axis = 0; axis < rank; axis++)
        for (int side = BEFORE; side <= AFTER && status == FL_OK; side++)
            if (width_of(p, axis, side) > 0)
                status =
                    fill_margin(self, regions[axis + 1], out->type.dtype, axis, side, constants, context);
    return status;
}

#define SIDES(kind, field, ...)                                                                              \
    FL_PARAM(kind, pad_array_params, field, .in_pairs = true, .min_count = 1, .max_count = 2 * FL_MAX_RANK,  \
             __VA_ARGS__)

const fl_def fl_op_pad_array = {
    .name = "pad_array",
    .summary = "Pad any dimensions of an array, on either side.",
    .matches = "np.pad, exactly. The modes that compute work in float64, so with floats, and with integers "
               "beyond 53 bits, they may differ by rounding.",
    .version = 1,
    .params =
        (const fl_param[]){
            SIDES(INTS, pad_width, .required = true, .max = FL_MAX_ARRAY_BYTES,
                  .help = "One width, [before, after], or such a pair for each dimension. The other lists "
                          "take the same forms."),
            FL_PARAM(CHOICE, pad_array_params, mode, .preset = "constant", .choices = modes,
                     .help = "What fills the margins."),
            SIDES(TEXTS, constant_values,
                  .help = "For constant: numbers, or texts for strings; by default 0 or empty."),
            SIDES(FLOATS, end_values, .help = "For linear_ramp: the outermost values; by default 0."),
            SIDES(INTS, stat_length, .min = 1, .max = FL_MAX_ARRAY_BYTES,
                  .help = "For maximum, minimum, mean and median: how many elements at the edge count; by "
                          "default all."),
            { 0 },
        },
    .state_size = sizeof(pad_array),
    .bind = pad_array_bind,
    .type_rule = pad_array_type,
    .apply = pad_array_apply,
    .general = true,
};
