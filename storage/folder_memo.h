/*
 * What a plan has seen of remote folders. One page of a listing answers what would take a thousand requests,
 * so a folder that is asked about again and again is listed. Other stores are asked each time. Any thread may
 * call these; they are for inputs, since nothing that is written later shows.
 */
#pragma once

#include "storage/access.h"

/* As fl_stat(). */
fl_status fl_stat_as_listed(fl_path path, fl_object_info *info, fl_error *err);

/* As fl_list_folder(). A remote folder's entries last as long as the environment, and need no `arena`. */
FL_NODISCARD fl_status fl_list_as_listed(fl_path folder, fl_arena *arena, const fl_folder_entry **entries,
                                         fl_error *err);
