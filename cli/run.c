/* `feedline run` */
#include <sys/stat.h>

#include "cli/output.h"
#include "cli/runner.h"

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static fl_status open_job_to_run(const options *given, fl_job **job, fl_error *err)
{
    fl_status status = open_job(given, job, err);
    return status == FL_OK ? adjust_output(given, *job, err) : status;
}

static int run(const options *given)
{
    const char *job = given->operands[0];
    if (is_same_file(flag_text(given, "trace"), job) || is_same_file(flag_text(given, "save-state"), job))
        return report_bad_usage("that would overwrite the job", job);
    return run_and_report(given, open_job_to_run, flag_number(given, "epochs", 1));
}

static const flag flags[] = {
    { "epochs", "N", "Epochs to run (default: 1)", 1, INT32_MAX },
    SET_FLAG,
    WORKERS_FLAG,
    { "stop-after", "BATCHES", "Stop after this many batches, if the epochs last so long", 0, INT64_MAX },
    { "save-state", "FILE", "Save where the run stopped" },
    { "resume", "FILE",
      "Go on from a saved state, on any number of ranks.\nThe rest of its epoch is the first epoch" },
    FORCE_FLAG,
    { "digest", NULL, "Hash every column's type, shape and bytes, in order" },
    { "profile", NULL, "Report where the time went, and name the bottleneck" },
    { "trace", "FILE", "Write a timeline of the run, to open in Perfetto" },
    { "json", NULL, "Print the report as one JSON object" },
    { 0 },
};

const command run_command = {
    .name = "run",
    .operands = { JOB_OPERAND },
    .summary = "Run a job and report each epoch, or write its output",
    .example = "train.yaml --epochs 2 --set source.image_folder.path=photos",
    .flags = flags,
    .run = run,
};
