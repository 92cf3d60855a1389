/* The files that a list or an annotation names, examined once for all the processes that share a snapshot. */
#pragma once

#include "storage/object.h"

/* As fl_listed_files_find(), in a lister, for files that last as long as its listing. */
FL_NODISCARD fl_status fl_listed_files_keep(fl_listed_file *files, int64_t count, const fl_root *root,
                                            fl_environment *listers, fl_error *err);
