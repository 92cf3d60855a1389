/*
 * An op turns some of a row's tensors into others. Its definition has two functions.
 *
 * bind(params, binding, err) runs once. It checks the parameters against each other and against the input
 * types, which may be partly unknown, and says what comes out. A failure is FL_ERR_JOB.
 *
 * apply(state, in, out, context) runs on any worker, for every row. It never writes its inputs, which may be
 * rows of the shared cache. It sets each output with fl_output(), or to a copy of an input's fl_tensor. It
 * returns FL_OK, FL_DROPPED, or a failure with the message in context->error: FL_ERR_DATA if the row is at
 * fault. The caller adds the file, the op's name and its line to every message.
 *
 * An op that makes one array of another may have a type_rule(state, in, out, err). It runs after bind() and
 * before each apply(), and turns `out`, a copy of `in`, into the output's type; a refusal is FL_ERR_DATA.
 * apply() then finds its output ready to be filled. With no apply(), the input's bytes get the new type.
 */
#pragma once

#include "model/context.h"
#include "model/group.h"
#include "model/node.h"

/* Whether an op can take a tensor of this type, as far as it is known. FL_ERR_DATA if the row is at fault. */
typedef fl_status fl_type_check(const fl_type *type, fl_error *err);

typedef struct fl_binding {
    const fl_node *node;
    fl_environment *environment;
    const char *default_column; /* Set by an op that holds this one. */
    const fl_schema *row;       /* All the columns before the op. Valid only during bind(). */
    fl_schema in;
    int *slots; /* Of each input, in the row. */
    /*
     * Starts as a copy of `in`. With as many outputs as inputs the columns keep their places; otherwise the
     * outputs come first, as in MindSpore.
     */
    fl_schema out;
    const void *state;    /* What apply() gets: `own`, or else the parameters, unless bind() sets it. */
    void *own;            /* The definition's `state_size` in zeroed bytes, for bind() to fill in. */
    fl_type_check *check; /* Set by fl_require(). */
    bool drops;           /* Starts as the definition says. */
    unsigned amends;      /* Likewise. */
    bool takes_pending;   /* Whatever it amends: it reads no pixels itself. Starts as `moves_only`. */
    bool moves_pixels; /* Those of its first input, to other places. Its annotations must then be inputs. */
} fl_binding;

/* What a check's result means at planning. */
static inline fl_status fl_at_planning(fl_status status)
{
    return status == FL_ERR_DATA ? FL_ERR_JOB : status;
}

/*
 * From bind(): check the first input now, and again before each apply(), since only the data may tell its
 * type. It replaces any earlier check.
 */
FL_NODISCARD static inline fl_status fl_require(fl_binding *binding, fl_type_check *check, fl_error *err)
{
    binding->check = check;
    return fl_at_planning(check(&binding->in.columns[0].type, err));
}

/* From bind(): take one more column. It goes at the end of both `in` and `out`, which may move. */
FL_NODISCARD fl_status fl_bind_input(fl_binding *binding, const char *name, fl_error *err);

/* From bind(): also take those columns of `group` that are not inputs yet, which makes it a group of `in`. */
FL_NODISCARD fl_status fl_bind_group(fl_binding *binding, fl_group *group, fl_error *err);
