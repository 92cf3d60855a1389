/* `feedline serve` */
#include "cli/run/runner.h"

static fl_status open_stream_job(const options *given, fl_job **job, fl_error *err)
{
    fl_status status = open_job(given, job, err);
    if (status != FL_OK)
        return status;
    fl_job_set_epochs(*job, flag_number(given, "epochs", 0));
    return fl_job_serve(*job, flag_text(given, "name"), (int)flag_number(given, "consumers", 0),
                        (int)flag_number(given, "timeout", 0), err);
}

static int serve(const options *given)
{
    return run_and_report(given, open_stream_job, flag_number(given, "epochs", 0));
}

static const flag flags[] = {
    { "name", "NAME", "What the trainers attach to", .required = true },
    { "consumers", "N", "Trainers to wait for", 1, 256, .required = true },
    { "epochs", "N", "Epochs to serve (default: until the last trainer leaves)", 1, INT32_MAX },
    { "timeout", "SECONDS", "Drop a stopped trainer after this long (default: 30)", 1, 100000000 },
    { SET_FLAG },
    { WORKERS_FLAG },
    { DIGEST_FLAG },
    { JSON_FLAG },
    { 0 },
};

const command serve_command = {
    .name = "serve",
    .operands = { { JOB_OPERAND } },
    .summary = "Prepare each batch once for several trainers",
    .details = "A trainer's job has `source: {stream: {name: NAME}}`; in Python it is feedline.attach(NAME).",
    .example = "train.yaml --name sweep --consumers 4 --epochs 90",
    .flags = flags,
    .run = serve,
};
