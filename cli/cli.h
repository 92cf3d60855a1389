/* What the commands of `feedline` share. They use only the public API. */
#pragma once

#include <stdbool.h>

#include "cli/command.h"
#include "feedline/feedline.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

#define JOB_OPERAND                                                                                          \
    {                                                                                                        \
        "JOB", "a job file"                                                                                  \
    }
#define WORKERS_FLAG                                                                                         \
    {                                                                                                        \
        "workers", "N", "Threads to use (default: one for each usable CPU)", 1, 1024                         \
    }
#define SET_FLAG                                                                                             \
    {                                                                                                        \
        "set", "KEY=VALUE",                                                                                  \
            "Change one value of the job. KEY is a dotted path, such as\n"                                   \
            "source.image_folder.path or stages.batch.batch_size"                                            \
    }

#define FORCE_FLAG                                                                                           \
    {                                                                                                        \
        "force", NULL, "Write the output anew, even over another job's"                                      \
    }

/* Apply --set, --workers and --epochs, which is 1 by default, and send the job's warnings to stderr. */
fl_status adjust_job(const options *given, fl_job *job, fl_error *err);

bool is_folder(const char *path);

/* One regular file by any link, or one name of a file to come. Either may be NULL. */
bool is_same_file(const char *one, const char *other);

/* Open the job that the first operand names, and adjust it. */
fl_status open_job(const options *given, fl_job **job, fl_error *err);

/* The message is escaped, so users' text may go straight in, and so may `err`'s own. */
void set_error(fl_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A macro, so that the analyzer sees which status comes back. */
#define fail(err, status, ...) (set_error(err, __VA_ARGS__), (status))

/* An fl_message_callback. */
void print_warning(const char *message, void *unused);

/* Print the message, and return the exit status that goes with it. */
int report_failure(fl_status status, const fl_error *err);

/* Say that a file could not be written, and return EXIT_FAILED. */
int report_unwritable(const char *path, const char *cause);
