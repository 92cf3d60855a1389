/* From a list's cells to files. */
#pragma once

#include "readers/file_list/params.h"
#include "storage/object.h"

/* Where a column's pattern takes the cell. */
#define FL_PATTERN_HOLE "{}"

/* `pattern` may be NULL. Backslashes become slashes. NULL when memory runs out. */
const char *fl_cell_path(const char *cell, const char *pattern, fl_arena *arena);

/* Whether there is such a file, as the cell stands or in the pattern of one of `columns`. */
bool fl_cell_is_a_file(const char *cell, const fl_root *root, fl_nodes columns, fl_arena *arena);

/* The same, but an image's name counts even if the file is missing. */
bool fl_cell_names_a_file(const char *cell, const fl_root *root, fl_nodes columns, fl_arena *arena);
