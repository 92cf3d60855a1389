/* The source at the bottom of a segment that follows a cursor: its row is the one in the request. */
#pragma once

#include "model/source.h"

FL_NODISCARD fl_status fl_given_open(const fl_schema *schema, fl_arena *arena, fl_source **out,
                                     fl_error *err);

FL_NODISCARD fl_status fl_given_get(fl_source *source, const fl_request *request, fl_context *context,
                                    fl_row *row);
