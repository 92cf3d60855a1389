#include "pipeline/plan/plan.h"

#include <stdlib.h>

#include "core/launcher.h"
#include "pipeline/plan/planner.h"
#include "pipeline/sink/overlap.h"

enum {
    LEAST_PREFETCH = 32 << 20,
    PREFETCH_PER_WORKER = 4 << 20,
    /* A writer takes rows at a steady pace, and a short queue stays in the CPU's cache. */
    OUTPUT_PREFETCH = 4 << 20
};

static bool encodes(const fl_node *node, const void *unused)
{
    return node->def->encodes;
}

static fl_writing writing_of(const fl_node *job)
{
    if (((const fl_job_params *)job->params)->output.count == 0)
        return FL_WRITES_NOTHING;
    return fl_node_find(job, encodes, NULL) ? FL_WRITES_IMAGES : FL_WRITES_ROWS;
}

static fl_status prepare(fl_plan *plan, const fl_job *job, fl_error *err)
{
    plan->environment.rank = job->rank;
    plan->environment.rank_count = job->rank_count;
    int workers = job->workers ? job->workers : fl_launcher_cpus(&plan->environment);
    plan->environment.workers = workers;
    plan->on_warning = job->on_warning;
    plan->on_bad_row = job->on_bad_row;
    plan->shards = 1;
    fl_status status = fl_job_nodes(job, &plan->environment.arena, &plan->job, err);
    for (const fl_function *function = job->functions; function && status == FL_OK;
         function = function->older)
        status = fl_function_add(&plan->environment.functions, function, &plan->environment.arena, err);
    if (status != FL_OK)
        return status;
    const fl_job_params *params = plan->job.params;
    plan->environment.seed = (uint64_t)params->seed;
    plan->environment.job = &plan->job;
    plan->environment.writing = writing_of(&plan->job);
    size_t prefetch_bytes = params->output.count > 0
                                ? OUTPUT_PREFETCH
                                : FL_MAX(LEAST_PREFETCH, (size_t)workers * PREFETCH_PER_WORKER);
    plan->workshop = (fl_workshop){ fl_pool_create(2 * prefetch_bytes), workers, prefetch_bytes };
    return plan->workshop.pool ? fl_note_overwriting(params->output, &plan->environment, err)
                               : fl_fail_memory(err);
}

fl_status fl_plan_create(const fl_job *job, fl_purpose purpose, fl_plan **out, fl_error *err)
{
    *out = NULL;
    fl_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fl_fail_memory(err);
    fl_status status = prepare(plan, job, err);
    if (status == FL_OK && purpose == FL_TO_RUN && job->profiling != FL_PROFILE_OFF)
        status = fl_profile_create(job->profiling, &plan->environment.arena, &plan->environment.profile, err);
    if (status == FL_OK)
        status = fl_plan_lay_out(plan, purpose, err);
    fl_plan_deliver_warnings(plan);
    if (status == FL_OK)
        *out = plan;
    else
        fl_plan_free(plan);
    return status;
}

void fl_plan_deliver_warnings(fl_plan *plan)
{
    fl_deliver_warnings(&plan->environment, plan->on_warning.callback, plan->on_warning.user);
}

void fl_plan_free(fl_plan *plan)
{
    if (!plan)
        return;
    fl_environment_free(&plan->environment);
    fl_pool_close(plan->workshop.pool);
    free(plan);
}
