/* Finding a file's rows: from its index, or else by the lengths in its pages. */
#pragma once

#include "formats/mindrecord/header.h"
#include "readers/records/container.h"

/*
 * As a container's read_index(). Each record gets a span for each part from `first` to `last`, which is empty
 * if damage hides where that is.
 */
FL_NODISCARD fl_status fl_mind_locate(const fl_mind_layout *layout, fl_mind_part first, fl_mind_part last,
                                      fl_object_user *user, fl_chunk_list *list, fl_error *err);
