/* The server's own directory within --spilldir. */
#pragma once

#include "cache_server/server.h"

/* Take the directory, bring back what is persistent, and delete what a killed server left behind. */
FL_NODISCARD fl_status spill_directory_open(server *self, fl_error *err);

/* Start flushing the files that have changed, unless the last flush is still running. True if none has. */
bool spill_directory_sync(server *self);

void spill_directory_close(server *self);
