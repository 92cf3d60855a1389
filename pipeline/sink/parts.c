/* The public face of an output that tasks write: listing its parts, and committing it. */
#include <stdlib.h>

#include "base/threads.h"
#include "pipeline/plan/planner.h"
#include "pipeline/sink/assignment.h"
#include "pipeline/sink/sink.h"

struct fl_parts {
    fl_plan *plan;
    unsigned fork_generation;
    const fl_listed_part *each;
    int64_t count;
};

fl_status fl_parts_list(const fl_job *job, fl_parts **out, fl_error *err)
{
    *out = NULL;
    if (job->part)
        return fl_fail(err, FL_ERR_USAGE, "this job is one part already; list those of the whole job");
    fl_parts *parts = calloc(1, sizeof *parts);
    if (!parts)
        return fl_fail_memory(err);
    parts->fork_generation = fl_fork_generation();
    fl_error cause;
    fl_status status = fl_plan_create(job, FL_TO_DIVIDE, &parts->plan, &cause);
    if (status == FL_OK && fl_plan_job(parts->plan)->output.count == 0)
        status = fl_fail(&cause, FL_ERR_JOB, "the job has no `output`, and so no parts to write; add one");
    if (status == FL_OK)
        status =
            parts->plan->sink ? fl_sink_divide(parts->plan, &parts->each, &parts->count, &cause) : FL_END;
    if (status == FL_OK) {
        *out = parts;
        return FL_OK;
    }
    fl_parts_free(parts);
    return status == FL_END ? status : fl_fail_with(err, status, &cause);
}

int64_t fl_parts_count(const fl_parts *parts)
{
    return parts->count;
}

const char *fl_parts_get(const fl_parts *parts, int64_t number, int64_t *items)
{
    bool exists = number >= 0 && number < parts->count;
    if (items)
        *items = exists ? parts->each[number].items : 0;
    return exists ? parts->each[number].text : NULL;
}

fl_status fl_job_set_part(fl_job *job, const char *part, fl_error *err)
{
    fl_assignment *assignment = fl_arena_new(&job->arena, 1, sizeof *assignment);
    fl_status status = assignment ? fl_assignment_parse(part, assignment, err) : fl_fail_memory(err);
    if (status == FL_OK)
        job->part = assignment;
    return status;
}

fl_status fl_parts_commit(fl_parts *parts, fl_error *err)
{
    if (parts->fork_generation != fl_fork_generation())
        return fl_fail(err, FL_ERR_USAGE, "only the process that listed these parts can commit them");
    fl_error cause;
    fl_status status = fl_sink_commit(parts->plan, &cause);
    fl_plan_deliver_warnings(parts->plan);
    return status == FL_OK ? status : fl_fail_with(err, status, &cause);
}

void fl_parts_free(fl_parts *parts)
{
    /* A forked child would end its parent's run. */
    if (!parts || parts->fork_generation != fl_fork_generation())
        return;
    fl_plan_free(parts->plan);
    free(parts);
}
