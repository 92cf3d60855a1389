/* The arrays that an .npy or .npz file holds. */
#pragma once

#include "formats/npy.h"
#include "readers/data_file.h"

typedef struct fl_stored_array {
    const char *name;         /* In the archive or among the fields, and "" for a plain .npy file. */
    const char *place;        /* For messages: "'x.npy'", or "'data.npz', array 'x'". */
    const fl_data_file *file; /* What its offset counts from. In Fortran order, that is in memory. */
    fl_npy_array layout;      /* It has rows, and all of them are in the file. */
} fl_stored_array;

typedef struct fl_stored_arrays {
    fl_stored_array *items;
    int count;
} fl_stored_arrays;

/*
 * The array or field called `name`, or all those within it. If there is none, that is an error if the name
 * `is_required`, and otherwise gives all of the file's. The result lasts as long as the environment.
 */
FL_NODISCARD fl_status fl_npy_file_open(const char *path, const char *name, bool is_required,
                                        fl_environment *environment, fl_stored_arrays *out, fl_error *err);
