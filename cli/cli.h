/* What the commands of `feedline` share. They use only the public API and base/. */
#pragma once

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/url.h"
#include "cli/command.h"
#include "cli/messages.h"
#include "cli/values.h"

/* Each is the inside of a `flag` or an `operand`. */
#define JOB_OPERAND "JOB", "a job file"
#define WORKERS_FLAG "workers", "N", "Threads to use (default: one for each usable CPU)", 1, 1024
#define FORCE_FLAG "force", NULL, "Write the output anew, even over another job's"
#define DIGEST_FLAG "digest", NULL, "Hash every column's type, shape and bytes, in order"
#define JSON_FLAG "json", NULL, "Print the report as one JSON object"
#define SET_FLAG                                                                                             \
    "set", "KEY=VALUE",                                                                                      \
        "Change one value of the job. KEY is a dotted path, such as\n"                                       \
        "source.image_folder.path or stages.batch.batch_size"

/* Apply --set, --workers and --epochs, which is 1 by default, and send the job's warnings to stderr. */
fl_status adjust_job(const options *given, fl_job *job, fl_error *err);

/* For a job that has an `output`: apply --force, and refuse more than one epoch or a saved state. */
fl_status adjust_output(const options *given, fl_job *job, fl_error *err);

/* Open the job that the first operand names, and adjust it. */
fl_status open_job(const options *given, fl_job **job, fl_error *err);

/* `describe` is fl_job_to_json or fl_job_describe. */
fl_status describe_job(fl_status (*describe)(const fl_job *, char **, fl_error *), const fl_job *job,
                       fl_value **out, fl_error *err);

bool is_folder(const char *path);

/* One regular file by any link, or one name of a file to come. Either may be NULL. */
bool is_same_file(const char *one, const char *other);

/* Whether a name fits a pattern of bash's extended kind, in any case. */
bool is_like(const char *name, const char *pattern);

/* "1 row", "2 rows" */
fl_phrase counted(int64_t count, const char *noun);
