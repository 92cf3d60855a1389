/* The members of a ZIP archive, such as an .npz file, through minizip. */
#pragma once

#include "readers/data_file.h"

typedef struct fl_zip_member {
    const char *name;
    uint64_t size; /* Inflated. */
    bool is_compressed;
    uint64_t place[2]; /* minizip's. */
} fl_zip_member;

typedef struct fl_zip {
    fl_zip_member *members; /* Without folders and clutter. */
    int count;
} fl_zip;

/* It is closed with the arena. A message of these functions does not name the file. */
FL_NODISCARD fl_status fl_zip_open(const fl_data_file *file, fl_arena *arena, fl_zip **out, fl_error *err);

/*
 * A member's first `size` bytes, which are checked against its checksum if they are all. `offset` becomes the
 * place in the archive where it is stored.
 */
FL_NODISCARD fl_status fl_zip_read(fl_zip *zip, const fl_zip_member *member, void *out, uint64_t size,
                                   uint64_t *offset, fl_error *err);
