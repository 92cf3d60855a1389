/* A shard's column `valid`, where ops that are written after the shard have moved beneath it with a cache. */
#pragma once

#include "model/node.h"
#include "model/source.h"

/*
 * Put the column where those ops would have left it, or drop it as they would have. `*top` has it last, and
 * the `cached` ops from `first` on are written after the shard.
 */
FL_NODISCARD fl_status fl_valid_column_place(fl_nodes cached, int first, const fl_schema *reader,
                                             fl_environment *environment, fl_source **top, fl_error *err);
