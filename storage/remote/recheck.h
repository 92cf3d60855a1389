/* A cache asks whether each file of an old listing is unchanged. For remote ones that is found out in bulk.
 */
#pragma once

#include "storage/object.h"

/* Files with one root, so many for each row. */
typedef struct fl_row_files {
    const void *owner;
    int64_t rows;
    int width;
    fl_object (*file_at)(const void *owner, int64_t row, int number);
} fl_row_files;

/*
 * At planning: set `unchanged` for each row whose files still have their stamps. It sets none if the files
 * are local, or if anything is amiss, and each file is then left to be asked about singly.
 */
void fl_recheck_remote_files(fl_row_files listing, fl_environment *environment, atomic_bool *unchanged);
