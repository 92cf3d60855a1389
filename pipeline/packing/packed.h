/* Packed rows as a source, so that they can be shuffled, mixed, dealt to any ranks and resumed at once. */
#pragma once

#include "pipeline/packing/lengths.h"

/*
 * If the documents are `as_stored`, only orders lie between them and readers that have `lists`, and a row
 * reads just its pieces. Otherwise it gets each of its documents whole. The packer and the lengths are
 * copied.
 */
FL_NODISCARD fl_status fl_packed_open(const fl_node *node, const fl_packer *packer, const fl_lengths *lengths,
                                      bool as_stored, fl_environment *environment, fl_source **out,
                                      fl_error *err);
