#include "storage/remote/recheck.h"

#include <stdlib.h>

#include "storage/read_ahead.h"

static fl_object file_at(fl_row_files listing, int64_t index)
{
    return listing.file_at(listing.owner, index / listing.width, (int)(index % listing.width));
}

void fl_recheck_remote_files(fl_row_files listing, fl_environment *environment, atomic_bool *unchanged)
{
    int64_t count = listing.rows * listing.width;
    const fl_object first = count > 0 ? file_at(listing, 0) : (fl_object){ 0 };
    fl_listed_file *files =
        first.path && fl_object_is_remote(&first) ? calloc((size_t)count, sizeof *files) : NULL;
    if (!files)
        return;
    for (int64_t i = 0; i < count; i++)
        files[i].path = file_at(listing, i).real_path;
    bool is_known = fl_listed_files_stamp(files, count, first.root, environment, NULL) == FL_OK;
    for (int64_t i = 0; is_known && i < count; i++) {
        atomic_bool *row = &unchanged[i / listing.width];
        *row = (i % listing.width == 0 || *row) && fl_stamp_equal(files[i].stamp, file_at(listing, i).stamp);
    }
    free(files);
}
