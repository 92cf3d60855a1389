/* Working out an array op's output type. These accept whatever a schema leaves unknown. */
#pragma once

#include "ops/checks.h"

/* No op makes an array larger than this, unless its input already is. */
#define FL_MAX_ARRAY_BYTES ((int64_t)1 << 32)

/* A definition's `type_rule`; see model/op.h. */
typedef fl_status fl_type_rule(const void *state, const fl_type *in, fl_type *out, fl_error *err);

/* Type the first output by the rule, which is given binding->state. */
FL_NODISCARD fl_status fl_bind_by_rule(fl_type_rule *rule, fl_binding *binding, fl_error *err);

/* Give `out` memory, of the type that the rule gives. */
FL_NODISCARD fl_status fl_output_by_rule(fl_type_rule *rule, const void *state, const fl_tensor *in,
                                         fl_tensor *out, fl_context *context);

/* Run an op whose definition has a `type_rule`. */
FL_NODISCARD fl_status fl_apply_by_rule(const fl_def *def, const void *state, const fl_tensor *in,
                                        fl_tensor *out, fl_context *context);

FL_NODISCARD fl_status fl_check_growth(const fl_type *in, const fl_type *out, fl_error *err);

/* Refuses more than FL_MAX_RANK. */
FL_NODISCARD fl_status fl_set_rank(fl_type *type, int rank, fl_error *err);

/* Resolve negative axes into `resolved`, and mark them all in `mask`. Refuses strays and repeats. */
FL_NODISCARD fl_status fl_resolve_axes(fl_ints axes, int rank, int resolved[FL_MAX_RANK], unsigned *mask,
                                       fl_error *err);

/* As np.reshape: one size may be -1. */
FL_NODISCARD fl_status fl_reshape_type(fl_type *type, fl_ints shape, fl_error *err);

static inline int64_t fl_size_add(int64_t a, int64_t b)
{
    return a == FL_ANY_SIZE || b == FL_ANY_SIZE ? FL_ANY_SIZE : a + b;
}

#define FL_PARAM_SHAPE(type, field, ...)                                                                     \
    FL_PARAM(INTS, type, field, .max = FL_MAX_ARRAY_BYTES, .max_count = FL_MAX_RANK, __VA_ARGS__)
#define FL_PARAM_AXES(type, field, ...)                                                                      \
    FL_PARAM(INTS, type, field, .min = -FL_MAX_RANK, .max = FL_MAX_RANK - 1, .max_count = FL_MAX_RANK,       \
             __VA_ARGS__)

/* For an op that makes a nested column dense: take its offsets too, and give only the one column. */
FL_NODISCARD fl_status fl_bind_lists(fl_binding *binding, fl_group *group, fl_error *err);

/*
 * Replace the first size of `type` by the number of outermost lists and, for each of the `levels` outermost
 * levels, the length of its longest list. `in` is NULL at planning.
 */
FL_NODISCARD fl_status fl_dense_type(const fl_group *group, const fl_tensor *in, int levels, fl_type *type,
                                     fl_error *err);
