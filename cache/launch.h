/* Finding the server's program, and starting it on demand. */
#pragma once

#include <limits.h>

#include "cache/connection.h"

/* Scripts written for MindSpore match these, and so does fl_launch_server(). */
#define FL_STARTED_TEXT "Cache server startup completed successfully!"
#define FL_ALREADY_RUNNING_TEXT "Cache server is already up and running"

/* It lies beside this program or library, or in the `bin` beside their directory. */
FL_NODISCARD fl_status fl_find_server_program(char path[PATH_MAX], fl_error *err);

/*
 * Start a server that exits after `idle_seconds` without clients, and wait until it is ready.
 * Losing the race to another process is no failure, but leaves `started` false.
 */
FL_NODISCARD fl_status fl_launch_server(int port, int idle_seconds, fl_deadline deadline, bool *started,
                                        fl_error *err);
