/* Giving memory back when the programs around the server need it, before the kernel has to kill one. */
#pragma once

#include "cache_server/server.h"

/* Look once, and act. Gives the time until the next look, or -1 if no cache has any memory. */
int64_t pressure_relieve(server *self);
