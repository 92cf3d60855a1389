/* One server for each port: the lock that says so, and its defence against whatever cleans /tmp. */
#pragma once

#include "cache_server/server.h"

/* It waits for a server that is starting or stopping. */
FL_NODISCARD fl_status port_lock_take(server *self, fl_error *err);

/* Once the socket is bound. If it is removed the server stops, since nobody could reach or stop it. */
void port_lock_watch_socket(server *self);

/* Remove the socket, unless it is another server's by now. */
void port_lock_remove_socket(server *self);

void port_lock_release(const server *self);
