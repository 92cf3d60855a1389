/* What `cache_admin --start` prints once the server is ready. */
#pragma once

#include "cache_server/server.h"

typedef struct start_warnings {
    fl_error workers, memory, catalogue; /* Each is empty if there is nothing to say. */
} start_warnings;

void announce_start(const server *self, const start_warnings *warnings);
