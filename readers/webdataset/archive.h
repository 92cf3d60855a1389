/* One archive's headers, read apart from the index. */
#pragma once

#include "formats/tar.h"
#include "readers/records/listing.h"
#include "storage/read_ahead.h"

/* A failed read looks like the archive's end, so check `input.status` before trusting what was found. */
typedef struct fl_archive {
    fl_object_input input;
    fl_inflater *inflater; /* NULL for a plain file. With it, offsets may only rise. */
    uint64_t inflated;
    uint8_t bytes[FL_TAR_LONGEST_EXTENSION];
} fl_archive;

/* NULL when memory runs out. */
fl_archive *fl_archive_open(const fl_record_file *file, fl_object_user *user, fl_arena *arena);

fl_tar_input fl_archive_input(fl_archive *archive);
