/*
 * Changing the objects of a store that a URL names. As in storage/access.h, each call waits out passing
 * failures, and a failure's message gives only the cause. No path has a root.
 */
#pragma once

#include "storage/access.h"

/* For work on many objects, where each request waits for a round trip. */
#define FL_REQUESTS_AT_ONCE 64

/* Removing what is not there succeeds. */
FL_NODISCARD fl_status fl_remove(fl_path path, fl_error *err);

/* As fl_read_once(), but a missing object is no failure. */
FL_NODISCARD fl_status fl_read_optional(fl_path path, fl_read *read, bool *is_missing, fl_error *err);

/* All of an object, to be released with free(). If it is missing, `iov_base` is NULL and that is no failure.
 */
FL_NODISCARD fl_status fl_fetch(fl_path path, struct iovec *out, fl_error *err);

/*
 * Make the object hold `wanted` if it holds `expected`, whose NULL stands for a missing one. `is_put` tells
 * whether it holds `wanted` afterwards. In a store without conditional writes, two that race may both
 * succeed, though only if one of them stalls between its reading and its writing.
 */
FL_NODISCARD fl_status fl_put_if(fl_path path, struct iovec expected, struct iovec wanted, bool *is_put,
                                 fl_error *err);

/* Within a store, which does it by itself. `is_copied` is false if it cannot, or not for one so large. */
FL_NODISCARD fl_status fl_copy(fl_path from, const char *to, bool *is_copied, fl_error *err);

/*
 * Call `run` with an environment of its own, which is cancelled after a few seconds. So a job that has been
 * cancelled can still tidy up, and one whose store is away does not wait for it again.
 */
void fl_tidy_up(void (*run)(void *argument, fl_environment *environment), void *argument);
