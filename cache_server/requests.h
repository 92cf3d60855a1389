/* What each request does. */
#pragma once

#include "cache_server/connections.h"

/* Whether the kind is known and the size is that kind's. */
bool request_is_well_formed(const fl_message_header *header);

/* Sets a reply, unless the request makes no sense and the connection should be dropped. */
void request_handle(connection *peer);
