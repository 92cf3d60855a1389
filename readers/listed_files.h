/* Files that are listed at planning and read whole, one for each row, by any worker. */
#pragma once

#include "base/files.h"
#include "model/environment.h"
#include "model/source.h"
#include "storage/access.h"

typedef struct fl_listed_file {
    const char *path; /* From the root, or absolute. */
    fl_stamp stamp;   /* Zero if the file could not be examined. */
} fl_listed_file;

/* What goes before the file's path in a message. */
static inline const char *fl_root_prefix(const fl_root *root, const fl_listed_file *file)
{
    return file->path[0] == '/' ? "" : root->prefix;
}

/* Read the file as uint8[-1] into one of the row's columns, and mark the row if it is not as listed. */
FL_NODISCARD fl_status fl_listed_file_read(const fl_root *root, const fl_listed_file *file,
                                           fl_context *context, fl_row *row, int slot);

/* As fl_enclosure_check_input(). If the listing `is_old`, its stamps prove nothing. */
FL_NODISCARD fl_status fl_listed_file_check(const fl_root *root, const fl_listed_file *file, bool is_old,
                                            fl_enclosure *enclosure, fl_error *err);

/* Whether it still has its stamp, or still cannot be examined. */
bool fl_listed_file_is_unchanged(const fl_root *root, const fl_listed_file *file);

void fl_listed_file_hash(const fl_root *root, const fl_listed_file *file, bool is_old, fl_identity kind,
                         fl_hash *hash);
