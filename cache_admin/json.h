/* A server's report as the fields of a JSON object. */
#pragma once

#include "base/value.h"
#include "cache/protocol.h"

void add_sessions(fl_arena *arena, fl_value *object, const fl_report *report);
void add_streams(fl_arena *arena, fl_value *object, const fl_report *report);
void add_server_info(fl_arena *arena, fl_value *object, const fl_report *report);
