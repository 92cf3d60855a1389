/* `take` and `skip` for input that can only be read in sequence. */
#pragma once

#include "model/cursor.h"

/* A cursor over items [first, end) of each of `inner`'s epochs. */
FL_NODISCARD fl_status fl_range_cursor_create(fl_cursor *inner, int64_t first, int64_t end, fl_arena *arena,
                                              fl_cursor **out, fl_error *err);
