/* Running a job and reporting each epoch, for `run`, `serve` and `convert`. */
#pragma once

#include "cli/cli.h"

/* `open` gives the job. A count of 0 runs until the last trainer leaves the stream. Returns an exit status.
 */
int run_and_report(const options *given, fl_status (*open)(const options *, fl_job **, fl_error *),
                   int64_t epoch_count);
