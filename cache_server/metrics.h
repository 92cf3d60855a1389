/* Prometheus text over HTTP, on loopback only. */
#pragma once

#include "cache_server/server.h"

FL_NODISCARD fl_status metrics_listen(server *self, fl_error *err);
void metrics_close(server *self);
