/* Making an HTTP request, from any thread. */
#pragma once

#include "storage/http/message.h"

/*
 * FL_OK if a whole reply came, whatever its code; it follows no redirect. FL_PASSING for a reset, a stall, a
 * short body or an ignored range. A slow GET or HEAD is raced by a second one.
 */
FL_NODISCARD fl_status fl_http_send(const fl_http_request *request, fl_arena *arena, fl_http_reply *reply,
                                    fl_error *err);
