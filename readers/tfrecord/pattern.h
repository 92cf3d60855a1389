/* File name patterns: those of the shell, and `**` for any number of folders, which glob() lacks. */
#pragma once

#include "model/environment.h"

/* A zeroed list is empty. The paths are in the environment's arena; `paths` itself is released with free().
 */
typedef struct fl_matches {
    const char **paths;
    size_t count, capacity;
} fl_matches;

/* Add the files that match, in no order. FL_ERR_IO if there is none. */
FL_NODISCARD fl_status fl_pattern_expand(const char *pattern, fl_environment *environment,
                                         fl_matches *matches, fl_error *err);
