/* The source at the bottom of a segment that follows a cursor: its row is the one in the request. */
#pragma once

#include "model/source.h"

/* It stands for `before`, the top of what the cursor reads, and claims to have `length` rows. */
FL_NODISCARD fl_status fl_upstream_open(fl_source *before, int64_t length, fl_arena *arena, fl_source **out,
                                        fl_error *err);

FL_NODISCARD fl_status fl_upstream_get(fl_source *source, const fl_request *request, fl_context *context,
                                       fl_row *row);
