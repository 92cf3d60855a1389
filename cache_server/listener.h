/* The socket: it accepts the user's own processes, frames their requests, and drops those that misbehave. */
#pragma once

#include "cache_server/server.h"

FL_NODISCARD fl_status listener_open(server *self, fl_error *err);

/* Closes every connection too. Accepts one that was never opened. */
void listener_close(server *self);

/* An error callback for any listener. Out of descriptors, it would otherwise spin. */
void listener_pause(struct evconnlistener *listener, void *unused);
