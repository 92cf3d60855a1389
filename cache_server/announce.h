/* What `cache_admin --start` prints once the server is ready. */
#pragma once

#include "cache_server/server.h"

void announce_start(const server *self);
