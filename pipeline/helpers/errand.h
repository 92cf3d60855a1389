/*
 * A helper's side. Its plan is the job's up to the helped rows, and on top lies an order that is the tickets
 * in hand. So those rows are computed by the usual workers, with the usual cache and reading ahead.
 */
#pragma once

#include "pipeline/plan/plan.h"

/* Before the plan is laid out: make its errand, which hears of its bad rows. */
FL_NODISCARD fl_status fl_errand_create(fl_plan *plan, fl_error *err);

/* That order, over `plan->helped`. */
FL_NODISCARD fl_status fl_errand_open(fl_plan *plan, fl_source **out, fl_error *err);

/* As fl_iterator_compute(), on the plan of the tickets' epoch. */
FL_NODISCARD fl_status fl_errand_run(fl_plan *plan, const fl_ticket *tickets, int64_t count, void **parcel,
                                     size_t *size, fl_error *err);
