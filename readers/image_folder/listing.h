/* The images under a folder, by class and then by name, bytewise. */
#pragma once

#include "core/environment.h"
#include "core/files.h"

typedef struct fl_listed_file {
    const char *path; /* From the root. */
    fl_stamp stamp;
    int32_t label;
} fl_listed_file;

typedef struct fl_listing {
    int root; /* Open, so that a later chdir() changes nothing. */
    const char *real_root;
    const char **classes; /* None if the images lie in the root itself. */
    int class_count;
    fl_listed_file *files;
    int64_t count;
} fl_listing;

/* The listing lives as long as the environment. An empty one is an error. */
FL_NODISCARD fl_status fl_listing_scan(fl_listing *listing, const char *path, fl_environment *environment,
                                       fl_error *err);
