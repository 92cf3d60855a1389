/*
 * Reading listed files on storage that makes a worker wait, such as NFS or a cold disk. While reads are slow,
 * threads that do nothing else fetch the hinted files. Otherwise there are no threads, and nothing is locked.
 */
#pragma once

#include "readers/listed_files.h"

typedef struct fl_read_ahead fl_read_ahead;

/* All the readers of a plan share one. Each joins after its root is opened. */
FL_NODISCARD fl_status fl_read_ahead_join(fl_environment *environment, fl_read_ahead **out, fl_error *err);

/* A file is known by the address of its path. */
void fl_read_ahead_hint(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file);

/* As fl_listed_file_read(), whether or not the file was hinted. */
FL_NODISCARD fl_status fl_read_ahead_get(fl_read_ahead *ahead, const fl_root *root,
                                         const fl_listed_file *file, fl_context *context, fl_row *row,
                                         int slot);
