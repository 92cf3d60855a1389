/*
 * Patterns, in any store: the shell's `*`, `?` and `[...]`, `**` for any number of folders, and the braces
 * `{a,b}` and `{000..123}`. A name that exists as it is written is never taken for a pattern.
 */
#pragma once

#include <string.h>

#include "storage/access.h"

/* Other loaders run what follows this in a shell. It is refused. */
#define FL_PIPE_PREFIX "pipe:"

typedef struct fl_match {
    const char *path;
    const char *pattern; /* The one that matched it, if any, with its braces expanded. */
    int depth;           /* For a file that was found in a folder: 1 if it lies directly in it, and so on. */
    const char *compression; /* Once its start has been read: "none", "GZIP" or "ZLIB". */
} fl_match;

/* A zeroed list is empty. It lives in an arena, which for fl_glob() is the environment's. */
typedef struct fl_matches {
    fl_match *items;
    size_t count;
} fl_matches;

/* Add the files that match, in no order. FL_ERR_IO if there is none, or none for one value of the braces. */
FL_NODISCARD fl_status fl_glob(const char *pattern, fl_environment *environment, fl_matches *matches,
                               fl_error *err);

/* Add the names that the braces stand for, whether or not there are such files. */
FL_NODISCARD fl_status fl_expand_braces(const char *pattern, fl_environment *environment, fl_matches *matches,
                                        fl_error *err);

/* False when memory runs out. */
bool fl_matches_add(fl_matches *matches, fl_match one, fl_arena *arena);

/* Bytewise by path. */
void fl_matches_sort(fl_matches *matches);

static inline bool fl_has_wildcard(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}
