/* The commands that talk to a running server. */
#pragma once

#include "cache_admin/command_line.h"

/* Prints the result on stdout. */
FL_NODISCARD fl_status run_command(const fl_command_line *line, fl_error *err);
