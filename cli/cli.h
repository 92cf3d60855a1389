/* What the commands of `feedline` share. They use only the public API. */
#pragma once

#include <stdbool.h>

#include "feedline/feedline.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

typedef struct options {
    const char *operand;
    int64_t epochs, workers;
    char **settings; /* Each is KEY=VALUE. */
    int setting_count;
    bool digest, json;
} options;

int run_command(const options *given);
int explain_command(const options *given);
int ops_command(const options *given);

/* Open the job that the options name and change it as they say. Warnings go to stderr. */
fl_status open_job(const options *given, fl_job **job, fl_error *err);

/* Print the message, and return the exit status that goes with it. */
int report_failure(fl_status status, const fl_error *err);

/* Print "feedline: PROBLEM 'WORD'" with a pointer to the help, and return EXIT_USAGE. */
int report_bad_usage(const char *problem, const char *word);
