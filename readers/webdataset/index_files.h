/* DALI's NAME.idx and Energon's NAME.tar.idx, which spare a walk over an archive's headers. */
#pragma once

#include "readers/records/container.h"

/*
 * Complete the empty list of a plain archive from its index file, if it has one. FL_ERR_DATA, with the list
 * still empty, if that is damaged or is another archive's. A relative name begins at `start`.
 */
FL_NODISCARD fl_status fl_index_file_load(const char *start, fl_object_user *user, fl_chunk_list *list,
                                          fl_error *err);
