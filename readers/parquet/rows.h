/* From a leaf's levels and values to what one row holds of it. */
#pragma once

#include "readers/parquet/cursor.h"
#include "readers/table/cell.h"

/* The cell lasts until the cursor moves or `scratch` is reset. */
FL_NODISCARD fl_status fl_parquet_read_cell(fl_parquet_cursor *cursor, fl_parquet_strip *strip, uint32_t row,
                                            fl_arena *scratch, fl_cell *cell, fl_error *err);

/* The depth of the item that a definition level makes null; -1 if it makes none so. */
int fl_parquet_null_depth(const fl_parquet_leaf *leaf, int level);
