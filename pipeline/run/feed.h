/* A sequential reader as a cursor. A thread of its own reads ahead, since the reader may block. */
#pragma once

#include "model/sequential.h"
#include "pipeline/run/active.h"

/* It is freed with the arena, once its thread has ended. */
FL_NODISCARD fl_status fl_feed_create(fl_source *reader, int own_thread, fl_executor_shared *shared,
                                      fl_arena *arena, fl_cursor **out, fl_error *err);
