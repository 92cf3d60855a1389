/* The images under a folder, by class folder and then by name, bytewise. */
#pragma once

#include "core/node.h"
#include "readers/listed_files.h"

/* The table of class names has a place for every label up to the highest. */
#define FL_MAX_LABEL 999999

typedef struct fl_class_params {
    int64_t label;
} fl_class_params;

typedef struct fl_listing_request {
    const char *path;
    fl_texts extensions;     /* None: those of images. */
    fl_nodes class_indexing; /* Of fl_class_params, keyed by folder. None: all folders, in order. */
} fl_listing_request;

typedef struct fl_listed_image {
    fl_listed_file file;
    int32_t label;
} fl_listed_image;

typedef struct fl_listing {
    fl_root root;
    const char **classes; /* By label, NULL for an unused one. None if the images lie in the root itself. */
    int class_count;
    fl_listed_image *images;
    int64_t count;
} fl_listing;

/* The listing lives as long as the environment. An empty one is an error. */
FL_NODISCARD fl_status fl_listing_scan(fl_listing *listing, const fl_listing_request *request,
                                       fl_environment *environment, fl_error *err);
