/*
 * Patterns, in any store: the shell's `*`, `?` and `[...]`, `**` for any number of folders, and the braces
 * `{a,b}` and `{000..123}`. A name that exists as it is written is never taken for a pattern.
 */
#pragma once

#include <string.h>

#include "storage/access.h"

typedef struct fl_match {
    const char *path;
    const char *pattern; /* The one that matched it, with its braces expanded. */
} fl_match;

/* A zeroed list is empty. All of it lives in the environment's arena. */
typedef struct fl_matches {
    fl_match *items;
    size_t count;
    const char *folder; /* The first that the last pattern matched in place of a file. */
} fl_matches;

/* Add the files that match, in no order. FL_ERR_IO if there is none, or none for one value of the braces. */
FL_NODISCARD fl_status fl_glob(const char *pattern, fl_environment *environment, fl_matches *matches,
                               fl_error *err);

/* Bytewise by path. */
void fl_matches_sort(fl_matches *matches);

static inline bool fl_has_wildcard(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}
