/* The sessions that `cache_admin -g` has made. */
#pragma once

#include "cache_server/connections.h"

bool session_exists(const server *self, uint32_t id);

/* False if there are too many. */
bool session_add(server *self, uint32_t id);

/* False if there is no such session. Its caches stay. */
bool session_remove(server *self, uint32_t id);

/* Make anew a session that was lost with an earlier server. False if it may have been dropped on purpose. */
bool session_revive(server *self, uint32_t id);

/* Reply that it is not found. */
void session_refuse(connection *peer, uint32_t id);
