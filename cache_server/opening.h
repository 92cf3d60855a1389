/* A job's request for its cache: finding it, or making it from an earlier one, or from nothing. */
#pragma once

#include "cache_server/connections.h"

void open_cache(connection *peer);
