/* `shard` for input that can only be read in sequence. Every rank reads all of it, and keeps its turns. */
#pragma once

#include "model/cursor.h"
#include "model/order.h"

/* Its state is the input's after a whole round, which is the same on all ranks. */
FL_NODISCARD fl_status fl_shard_cursor_create(fl_cursor *inner, fl_share share, fl_arena *arena,
                                              fl_cursor **out, fl_error *err);
