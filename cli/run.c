/* `feedline run` */

#include "cli/run/runner.h"

static fl_status open_job_to_run(const options *given, fl_job **job, fl_error *err)
{
    fl_status status = open_job(given, job, err);
    if (status == FL_OK && has_flag(given, "save-state"))
        status = fl_job_add_output(*job, flag_text(given, "save-state"), err);
    if (status == FL_OK && has_flag(given, "trace"))
        status = fl_job_add_output(*job, flag_text(given, "trace"), err);
    return status == FL_OK ? adjust_output(given, *job, err) : status;
}

static int run(const options *given)
{
    const char *trace = flag_text(given, "trace");
    if (is_same_file(trace, flag_text(given, "resume")) ||
        is_same_file(trace, flag_text(given, "save-state")))
        return report_bad_usage("the trace would overwrite the state", trace);
    return run_and_report(given, open_job_to_run, flag_number(given, "epochs", 1));
}

static const flag flags[] = {
    { "epochs", "N", "Epochs to run (default: 1)", 1, INT32_MAX },
    { SET_FLAG },
    { WORKERS_FLAG },
    { "stop-after", "BATCHES", "Stop after this many batches, if the epochs last so long", 0, INT64_MAX },
    { "save-state", "FILE", "Save where the run stopped, also on SIGTERM and SIGINT" },
    { "resume", "FILE",
      "Go on from a saved state, on any number of ranks.\nThe rest of its epoch is the first epoch" },
    { FORCE_FLAG },
    { DIGEST_FLAG },
    { "profile", NULL, "Report where the time went, and name the bottleneck" },
    { "trace", "FILE", "Write a timeline of the run, to open in Perfetto" },
    { JSON_FLAG },
    { 0 },
};

const command run_command = {
    .name = "run",
    .operands = { { JOB_OPERAND } },
    .summary = "Run a job and report each epoch, or write its output",
    .example = "train.yaml --epochs 2 --set source.image_folder.path=photos",
    .flags = flags,
    .run = run,
};
