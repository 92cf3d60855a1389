/* `shuffle` with a buffer size, for input that can only be read in sequence. */
#pragma once

#include "model/cursor.h"

/* It holds one window of items at a time. */
FL_NODISCARD fl_status fl_window_cursor_create(fl_cursor *inner, int64_t window, uint64_t key,
                                               fl_arena *arena, fl_cursor **out, fl_error *err);
