/* Where a user's servers keep their sockets, locks and logs. */
#pragma once

#include <sys/un.h>

#include "base/error.h"
#include "base/text.h"

typedef struct fl_runtime_files {
    struct sockaddr_un socket;
    fl_phrase ranks, lock, log_directory, log;
} fl_runtime_files;

/* Makes the directory if need be, and refuses one that another user owns or could enter. */
FL_NODISCARD fl_status fl_runtime_files_find(int port, fl_runtime_files *files, fl_error *err);

/* The port that MS_CACHE_PORT names, or the usual one. */
FL_NODISCARD fl_status fl_default_port(int *port, fl_error *err);
