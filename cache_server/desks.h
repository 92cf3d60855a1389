/* The table that each job shares with the server: which records its workers use, and when they last did. */
#pragma once

#include "cache_server/server.h"

/* Add one to the cache's shelf. NULL, with errno set, on failure. The caller closes `fd`. */
desks *desks_create(cache *item, const fl_open_request *request, int pid, int *fd);

/* Its connection has closed. If the server has cut the job off, its pins count until its workers have left.
 */
void desks_close(shelf *place, desks *table, bool may_be_in_use);

/* Free all that are left. */
void desks_clear(shelf *place);

void desks_visit_pins(shelf *place, void (*visit)(void *argument, fl_entry pin), void *argument);

/* When any of the cache's jobs last read a row. `is_in_row` tells whether a worker is awake. */
int64_t desks_last_use(const cache *item, bool *is_in_row);
