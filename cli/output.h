/* The options that concern a job's `output`. */
#pragma once

#include "cli/cli.h"

/* Apply --force, and refuse more than one epoch or a saved state. */
fl_status adjust_output(const options *given, fl_job *job, fl_error *err);
