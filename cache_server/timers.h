/* The server's timers. None runs unless it has something to do, so an empty server never wakes. */
#pragma once

#include "cache_server/server.h"

FL_NODISCARD fl_status timers_create(server *self, fl_error *err);

/* Call it whenever a client or a session has come or gone. */
void timers_update(server *self);

void timers_free(server *self);
