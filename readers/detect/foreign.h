/* A file that was given to the wrong source is named for what it is, once that source has failed on it. */
#pragma once

#include "model/node.h"

/* If the file is not `own`'s but by its content another source's, replace the cause in `err` by that. */
void fl_blame_foreign_file(const fl_def *const *registry, const fl_def *own, const char *path, fl_error *err);

/* The same for a source that could not be opened, among the files and folders that its parameters name. */
void fl_blame_foreign_input(const fl_def *const *registry, const fl_node *source, fl_error *err);
