/* An output that was never finished lacks rows, so reading it is an error. */
#pragma once

#include "model/environment.h"

/* FL_ERR_IO if the folder is such an output of images. */
FL_NODISCARD fl_status fl_check_finished_folder(const char *folder, fl_environment *environment,
                                                fl_error *err);

/* The same if it is one, or lies in one. */
FL_NODISCARD fl_status fl_check_finished_tree(const char *folder, fl_environment *environment, fl_error *err);

/* The same if the file is one of such an output's arrays or shards.  */
FL_NODISCARD fl_status fl_check_finished_file(const char *path, fl_environment *environment, fl_error *err);

/* The same for a file whose name does not tell the stem of its output's companions. */
FL_NODISCARD fl_status fl_check_finished_stem(const char *stem, const char *name, fl_environment *environment,
                                              fl_error *err);

/* The same if `pattern` would match such an output's shards in `folder`, which ends in a slash. */
FL_NODISCARD fl_status fl_check_finished_shards(const char *folder, const char *pattern,
                                                fl_environment *environment, fl_error *err);
