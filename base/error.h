/* Building error messages. */
#pragma once

#include <stdarg.h>

#include "base/dialect.h"

#define FL_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/*
 * The format is put into the caller's dialect, and the arguments are not; see base/dialect.h. The message is
 * escaped as by fl_escape(), so users' text may go straight in. `err` may be NULL.
 */
void fl_error_vset(fl_error *err, const char *format, va_list arguments);
void fl_error_set(fl_error *err, const char *format, ...) FL_PRINTF(2);

/* Put "PLACE: " in front of the message. */
void fl_error_prefix(fl_error *err, const char *format, ...) FL_PRINTF(2);

/* Macros, so that the analyzer sees which status comes back. */
#define fl_fail(err, status, ...) (fl_error_set(err, __VA_ARGS__), (status))
#define fl_fail_memory(err) fl_fail(err, FL_ERR_NO_MEMORY, "out of memory")

/* Pass a failure on unchanged, with its token. */
static inline fl_status fl_fail_with(fl_error *err, fl_status status, const fl_error *cause)
{
    if (err)
        *err = *cause;
    return status;
}

/* A thread-safe strerror(). */
const char *fl_strerror(int number);
