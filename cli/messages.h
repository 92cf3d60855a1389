/* Errors and warnings on stderr, and the exit statuses. */
#pragma once

#include "base/error.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

/* Each is an fl_message_callback. The first prints "feedline: LABEL: MESSAGE". */
void print_message(const char *message, void *label);
void print_warning(const char *message, void *unused);

/* For fl_on_progress(). */
void print_progress(const char *message);

/* Print the message of a failure. Returns the exit status that goes with `status`, which may be FL_OK. */
int report_status(fl_status status, const fl_error *err);
