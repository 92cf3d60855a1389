/* Streams: the server gives out their names and their memory. See cache/stream/layout.h for the rest. */
#pragma once

#include "cache_server/connections.h"

/* The requests. */
void stream_create(connection *peer);
void stream_find(connection *peer);
void stream_grow(connection *peer);

void stream_describe(const stream *item, fl_stream_report *line);
