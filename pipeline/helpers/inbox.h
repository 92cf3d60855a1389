/*
 * The side of a job that helpers compute for. Its plan is the usual one, but at one level a source takes the
 * rows from parcels. Each row there has a ticket, from when it is asked for until its item is delivered.
 */
#pragma once

#include "pipeline/run/layer.h"

typedef struct fl_inbox fl_inbox;

/* A source in place of `plan->helped`, whose rows are supplied. It makes the plan's inbox, unless it has one.
 */
FL_NODISCARD fl_status fl_inbox_open(fl_plan *plan, fl_source **out, fl_error *err);

/* Put the plan's inbox, if it has one, on top of the executor's layer. */
void fl_inbox_wrap(fl_plan *plan, const fl_resume *start, fl_layer **top);

/* As the public calls, after their checks of the iterator. */
FL_NODISCARD fl_status fl_inbox_take_tickets(fl_inbox *inbox, int64_t ahead, fl_ticket *tickets, int64_t most,
                                             int64_t *count, fl_error *err);
FL_NODISCARD fl_status fl_inbox_supply(fl_inbox *inbox, const void *parcel, size_t size, fl_error *err);

/* FL_STAT_FIRST_OPEN_TICKET and FL_STAT_AWAITED_TICKET. */
int64_t fl_inbox_first_open(const fl_inbox *inbox);
int64_t fl_inbox_awaited(const fl_inbox *inbox);
