/* Finding a file whose accents are stored in another Unicode normal form than they were typed in. */
#pragma once

#include "storage/object.h"

/*
 * The path as its store spells it, which is `path.name` itself or else is put into `room`, of PATH_MAX bytes.
 * A name that exists as it is written is never changed, and nor is the part of one that exists in no form.
 */
const char *fl_stored_spelling(fl_path path, char *room);

/* As fl_listed_files_stamp(), but a file that is stored in another form gets that as its path. */
FL_NODISCARD fl_status fl_listed_files_find(fl_listed_file *files, int64_t count, const fl_root *root,
                                            fl_environment *environment, fl_error *err);
