/* Finding the server's program, and starting it on demand. */
#pragma once

#include <limits.h>

#include "cache/connection.h"
#include "model/environment.h"

/* Scripts written for MindSpore match these, and so does fl_contact_server(). */
#define FL_STARTED_TEXT "Cache server startup completed successfully!"
#define FL_ALREADY_RUNNING_TEXT "Cache server is already up and running"

/* It lies beside this program or library, or in the `bin` beside their directory. */
FL_NODISCARD fl_status fl_find_server_program(char path[PATH_MAX], fl_error *err);

/* The request that opens a connection. */
typedef struct fl_first_call {
    int port;
    fl_request_kind kind;
    const void *body;
    size_t size;
    bool may_start; /* If no server runs, start one that exits when it has been idle, and warn of that. */
} fl_first_call;

/* Connect and call. On FL_OK, close the socket and free the reply. FL_TIMEOUT means that no server runs. */
FL_NODISCARD fl_status fl_contact_server(const fl_first_call *call, fl_environment *environment, int *socket,
                                         fl_reply *reply, fl_error *err);
