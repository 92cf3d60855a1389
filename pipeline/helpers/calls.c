/* The public calls between an iterator and its helpers. */
#include "pipeline/helpers/brief.h"
#include "pipeline/helpers/errand.h"
#include "pipeline/helpers/inbox.h"
#include "pipeline/iterator.h"

enum {
    MOST_TICKETS = 1 << 24
};

void fl_job_use_helpers(fl_job *job)
{
    job->uses_helpers = true;
}

fl_status fl_job_set_brief(fl_job *job, const char *brief, fl_error *err)
{
    fl_brief *read = fl_arena_new(&job->arena, 1, sizeof *read);
    fl_status status = read ? fl_brief_parse(brief, &job->arena, read, err) : fl_fail_memory(err);
    if (status == FL_OK)
        job->brief = read;
    return status;
}

static fl_status check_helped(const fl_iterator *iterator, fl_error *err)
{
    if (!iterator->plan->inbox)
        return fl_fail(err, FL_ERR_USAGE,
                       "this iterator computes its own rows; call fl_job_use_helpers() first");
    return fl_iterator_check_process(iterator, err);
}

static fl_status check_count(int64_t count, fl_error *err)
{
    return count >= 0 && count <= MOST_TICKETS
               ? FL_OK
               : fl_fail(err, FL_ERR_USAGE, "one call takes from 0 to %d tickets", MOST_TICKETS);
}

fl_status fl_iterator_brief(const fl_iterator *iterator, char **brief, fl_error *err)
{
    *brief = NULL;
    fl_status status = check_helped(iterator, err);
    return status == FL_OK ? fl_brief_print(iterator->plan, iterator->restored, brief, err) : status;
}

fl_status fl_iterator_take_tickets(fl_iterator *iterator, int64_t ahead, fl_ticket *tickets, int64_t most,
                                   int64_t *count, fl_error *err)
{
    *count = 0;
    fl_status status = check_helped(iterator, err);
    if (status == FL_OK)
        status = check_count(most, err);
    return status == FL_OK
               ? fl_inbox_take_tickets(iterator->plan->inbox, FL_MAX(ahead, 0), tickets, most, count, err)
               : status;
}

fl_status fl_iterator_supply(fl_iterator *iterator, const void *parcel, size_t size, fl_error *err)
{
    fl_status status = check_helped(iterator, err);
    return status == FL_OK ? fl_inbox_supply(iterator->plan->inbox, parcel, size, err) : status;
}

fl_status fl_iterator_compute(fl_iterator *iterator, const fl_ticket *tickets, int64_t count, void **parcel,
                              size_t *size, fl_error *err)
{
    if (!iterator->plan->errand)
        return fl_fail(err, FL_ERR_USAGE, "this iterator is no helper; call fl_job_set_brief() first");
    fl_status status = fl_iterator_check_process(iterator, err);
    if (status == FL_OK)
        status = check_count(count, err);
    if (status != FL_OK)
        return status;
    fl_plan *plan = fl_executor_layer_plan(iterator->bottom, count > 0 ? tickets->epoch : 0);
    status = fl_errand_run(plan, tickets, count, parcel, size, err);
    fl_plan_deliver_warnings(plan);
    return status;
}
