/* A MindRecord file's header, and the set of files that it names. */
#pragma once

#include "formats/mindrecord/header.h"
#include "storage/glob.h"

/* The message gives only the cause. FL_ERR_DATA if the file is damaged, and FL_ERR_IO if it is encrypted. */
FL_NODISCARD fl_status fl_mind_header_load(fl_path path, fl_arena *arena, fl_mind_header *out, fl_error *err);

/* Add the paths of all the files that were written with this one, whether or not they are there. */
FL_NODISCARD fl_status fl_mind_add_set(const char *path, const fl_mind_header *header, fl_arena *arena,
                                       fl_matches *files, fl_error *err);
