/* What one row of a record batch holds of one leaf. */
#pragma once

#include "readers/arrow/routes.h"
#include "readers/table/cell.h"

/*
 * The route must suit the batch. Values that lie together are not copied, and without `wants_values` they are
 * left out. FL_ERR_DATA if an offset points outside its array.
 */
FL_NODISCARD fl_status fl_arrow_read_cell(fl_arrow_route route, const struct ArrowArray *batch, int64_t row,
                                          bool wants_values, fl_arena *scratch, fl_cell *cell, fl_error *err);
