/*
 * Libraries that few jobs need are loaded at their first use, since each one that is linked slows every
 * start. cmake/late_libraries.cmake says how they are found.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Start with { NAME, FUNCTIONS, TABLE }. */
typedef struct fl_late_library {
    const char *name;             /* As given to feedline_late_library(). */
    const char *const *functions; /* Ends with NULL. */
    void *table;                  /* A struct with a pointer to each, in that order. */
    atomic_bool is_loaded;
} fl_late_library;

/* For a list of functions: the members of the table, and their names. */
#define FL_LATE_POINTER(function) __typeof__(function) *(function);
#define FL_LATE_NAME(function) #function,

/* Fill the table, from any thread. After the first success it costs one load. */
FL_NODISCARD fl_status fl_late_library_load(fl_late_library *library, fl_error *err);

/* The library or program that holds this code. False, with errno set, if that cannot be told. */
bool fl_find_own_file(char path[PATH_MAX]);
