/* The --profile and --trace options of `feedline run`. */
#pragma once

#include "cli/cli.h"

/* Zeroed at first. */
typedef struct profiler {
    FILE *trace;
    char *report; /* With --profile, once finished: JSON, to be released with free(). */
} profiler;

void profiler_ask(const options *given, fl_job *job);

/* Opens the trace file, so that a bad name is known before the run. */
fl_status profiler_start(profiler *self, const options *given, const fl_iterator *iterator, fl_error *err);

/* Takes the run's status and returns the first failure. A run that failed still leaves its trace. */
fl_status profiler_finish(profiler *self, const options *given, const fl_iterator *iterator, fl_status status,
                          fl_error *err);

/* Print the report as a table, and release it. */
void profiler_print(profiler *self);
