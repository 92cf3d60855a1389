/* Makes an iterator a stream's producer: each item goes to the trainers before it goes to the caller. */
#pragma once

#include "pipeline/run/executor.h"

typedef struct fl_serving fl_serving;

/*
 * Take the stream's name. It comes before planning, so that trainers know to wait through a long listing.
 * Close `out` whatever the result.
 */
FL_NODISCARD fl_status fl_serving_open(const fl_job *job, fl_serving **out, fl_error *err);

/* Let trainers attach. */
FL_NODISCARD fl_status fl_serving_start(fl_serving *self, fl_plan *plan, int64_t batches_per_epoch,
                                        fl_error *err);

/* As fl_executor_next(). */
FL_NODISCARD fl_status fl_serving_next(fl_serving *self, fl_executor *executor, int64_t milliseconds,
                                       bool in_last_epoch, fl_item *item, fl_error *err);

/* The iterator has been moved, so drop the item that was waiting for room. Accepts NULL. */
void fl_serving_forget(fl_serving *self);

/* Close the stream, with the failure that its trainers are to see. Accepts NULL. */
void fl_serving_fail(fl_serving *self, const fl_error *cause);

/* Accepts NULL. */
void fl_serving_close(fl_serving *self);
