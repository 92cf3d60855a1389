/* What --persist remembers between servers: the sessions and caches, in LMDB. Rows are in the spill files. */
#pragma once

#include "cache_server/server.h"

/*
 * Add what the catalogue lists to an empty server. A damaged one is set aside, with a warning.
 * It forks, so call it before any thread starts.
 */
FL_NODISCARD fl_status catalogue_load(server *self, fl_error *err);

/* Does nothing without --persist. A failure is logged, and the server goes on. */
void catalogue_save(server *self);
