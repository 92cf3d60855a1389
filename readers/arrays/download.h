/* The folder of a public dataset that comes as a few files with fixed names. */
#pragma once

#include "readers/arrays/array_source.h"
#include "readers/detect/detection.h"

typedef enum fl_usage {
    FL_USAGE_ALL,
    FL_USAGE_TRAIN,
    FL_USAGE_TEST
} fl_usage;

typedef struct fl_download_params {
    const char *path;
    int usage;
} fl_download_params;

extern const fl_param fl_download_param_table[];

static inline bool fl_usage_includes(int usage, fl_usage part)
{
    return usage == FL_USAGE_ALL || usage == (int)part;
}

typedef struct fl_download fl_download;

typedef struct fl_download_kind {
    fl_status (*add_files)(fl_download *self, fl_error *err); /* Gives `array` its columns and rows. */
    const char *folders[3]; /* Where in the root a file may lie, such as "" and "raw/". Ends with NULL. */
} fl_download_kind;

struct fl_download {
    fl_array_source array;
    const fl_download_kind *kind;
    const fl_download_params *params;
    bool states_usage;
    fl_root root;
    fl_environment *environment;
    fl_status status; /* The first failure of the store while looking for a file. */
    fl_error failure;
};

/* As a source's open(). */
FL_NODISCARD fl_status fl_download_open(const fl_download_kind *kind, const fl_download_params *params,
                                        fl_environment *environment, fl_source **out, fl_error *err);

/* The path of the first file with this name, or with ".gz" after it. NULL if there is none. */
const char *fl_download_find(fl_download *download, const char *name);

/* For a source that has found both parts: only a job that says so gets test rows among its training rows. */
FL_NODISCARD fl_status fl_check_both_parts(const fl_download *download, fl_error *err);

/* For a source's `detect`: a folder is such a download if a file in it has a name like `pattern`. */
fl_claim fl_download_claim(fl_detection *detection, const fl_match *file, const char *pattern);
void fl_download_configure(fl_detection *detection);
