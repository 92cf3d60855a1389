/* One pool of workers for all the active cursors of a plan. */
#pragma once

#include "pipeline/run/active.h"

/* Even after a failure, some of its threads may have started. */
FL_NODISCARD fl_status fl_executor_start(fl_executor *executor, const fl_resume *resume, fl_error *err);

/* Take the next item, waiting unless `milliseconds` is 0: FL_OK, FL_TIMEOUT, or a failure that ends the plan.
 */
FL_NODISCARD fl_status fl_executor_next(fl_executor *executor, int64_t milliseconds, fl_item *item,
                                        fl_error *err);

/* Drop what has been prefetched, and go on from there. */
void fl_executor_restore(fl_executor *executor, const fl_resume *resume);

/* Safe from any thread. */
void fl_executor_cancel(fl_executor *executor);

/* Waits for the work in progress. */
void fl_executor_stop(fl_executor *executor);
