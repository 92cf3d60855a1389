/* What the ops that hold other ops share. Each takes FL_EVERY_COLUMN. */
#pragma once

#include "ops/chain.h"

/* Bind some of the op's stages to `schema`. The op then drops and amends whatever they do. */
FL_NODISCARD fl_status fl_nested_bind(fl_chain *chain, fl_nodes stages, const fl_schema *schema,
                                      fl_binding *binding, fl_error *err);

/* Make the op's outputs those of `schema`, in a copy of their own. */
FL_NODISCARD fl_status fl_nested_set_outputs(fl_binding *binding, const fl_schema *schema, fl_error *err);

/* Widen the op's output types to cover `other` too. False if its columns have other names. */
bool fl_nested_widen_outputs(fl_binding *binding, const fl_schema *other);

static inline fl_nodes fl_one_stage(fl_nodes stages, int number)
{
    return (fl_nodes){ 1, stages.nodes + number };
}
