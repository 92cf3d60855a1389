/* Batches as the caller sees them. */
#pragma once

#include "model/cursor.h"

/* The columns' names and groups in a block, since a batch outlives its plan. */
FL_NODISCARD fl_status fl_handoff_names(const fl_schema *schema, fl_pool *pool, fl_block **out,
                                        fl_error *err);

/* The batch shares the item's block and `names`. */
FL_NODISCARD fl_status fl_handoff_batch(const fl_item *item, fl_block *names, fl_batch **out, fl_error *err);

/* A batch that owns nothing, for a caller's function to look at. NULL when memory runs out. */
const fl_batch *fl_handoff_loan(const fl_tensor *tensors, const fl_schema *schema, fl_arena *scratch);

/* FL_ANY_DTYPE for a type that no column can have. */
fl_dtype fl_handoff_dtype(DLDataType type);
