/* Waiting out a store's passing failures. */
#pragma once

#include "model/environment.h"
#include "storage/store.h"

/* Set `status` to the result of `call`, which is repeated while it fails in passing. */
#define FL_RETRY(status, environment, name, store, call, err)                                                \
    for (int64_t since = 0; ((status) = (call)) == FL_PASSING &&                                             \
                            fl_pause_to_retry(environment, name, store, &since, &(status), err);)            \
    continue

/* Returns false, and sets the status, when it is time to give up. `since` starts as 0. */
bool fl_pause_to_retry(fl_environment *environment, const char *name, const fl_store *store, int64_t *since,
                       fl_status *status, fl_error *err);

/* For a store that is about to return FL_PASSING: its server has asked for a pause of this length. */
void fl_retry_after(int64_t nanoseconds);

/* FL_ERR_CANCELLED as soon as the environment, which may be NULL, is cancelled. */
FL_NODISCARD fl_status fl_sleep(int64_t nanoseconds, const fl_environment *environment, fl_error *err);
