#include "pipeline/plan/planner.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "pipeline/helpers/brief.h"
#include "pipeline/helpers/errand.h"
#include "pipeline/plan/builder.h"
#include "pipeline/run/executor.h"
#include "pipeline/sink/assignment.h"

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

/* An inner job's rows end up wherever those of the jobs around it do. */
static void heed_enclosures(fl_plan *plan, int64_t *engine_seed)
{
    fl_environment *environment = &plan->environment;
    for (const fl_enclosure *outer = environment->enclosure; (outer = fl_enclosure_outer(outer));) {
        environment->writing = FL_MAX(environment->writing, outer->writing);
        *engine_seed = outer->has_engine_seed ? outer->engine_seed : *engine_seed;
        if (outer->gathers_ranks) {
            environment->rank = 0;
            environment->rank_count = 1;
            plan->is_gathered = true;
        }
    }
}

static bool deals(const fl_node *node, const void *environment)
{
    const fl_order *order = node->def->order;
    return order && order->foresee_share && order->foresee_share(node->params, environment).count > 1;
}

/* An engine's seed is often a seed plus the rank, and so must decide nothing that ranks share. */
static void choose_seeds(fl_plan *plan, int64_t engine_seed)
{
    fl_environment *environment = &plan->environment;
    const fl_job_params *params = plan->job.params;
    const fl_plan_choices *choices = plan->choices;
    bool is_dealt = fl_node_find(&plan->job, deals, environment) != NULL;
    int64_t for_order = choices ? choices->engine_seed : is_dealt ? 0 : engine_seed;
    bool is_same = (choices && choices->is_for_ops_too) || (is_dealt && params->output.count > 0);
    environment->order_seed = (uint64_t)params->seed + (uint64_t)for_order;
    environment->seed = (uint64_t)params->seed + (uint64_t)(is_same ? for_order : engine_seed);
    environment->enclosure->has_engine_seed = choices && choices->is_for_ops_too;
    environment->enclosure->engine_seed = for_order;
}

static fl_status lay_out(fl_plan *plan, fl_error *err)
{
    fl_environment *environment = &plan->environment;
    const fl_job_params *params = plan->job.params;
    size_t prefetch_bytes = params->output.count > 0
                                ? OUTPUT_PREFETCH
                                : FL_MAX(LEAST_PREFETCH, (size_t)environment->workers * PREFETCH_PER_WORKER);
    plan->executor = (fl_executor){ environment,
                                    fl_pool_create(2 * prefetch_bytes),
                                    prefetch_bytes,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .work = PTHREAD_COND_INITIALIZER,
                                    .own_work = PTHREAD_COND_INITIALIZER,
                                    .results = PTHREAD_COND_INITIALIZER };
    environment->enclosure = fl_enclosure_create(&environment->arena);
    if (!plan->executor.pool || !environment->enclosure)
        return fl_fail_memory(err);
    plan->shards = 1;
    environment->orders_as_released = plan->choices && plan->choices->orders_as_released;
    environment->mixes_as_released = plan->choices && plan->choices->mixes_as_released;
    environment->began = fl_wall_time();
    environment->job = &plan->job;
    environment->writing = params->output.count > 0 ? FL_WRITES_ROWS : FL_WRITES_NOTHING;
    int64_t engine_seed = params->engine_seed;
    heed_enclosures(plan, &engine_seed);
    if (environment->writing && fl_node_find(&plan->job, encodes, NULL))
        environment->writing = FL_WRITES_IMAGES;
    environment->enclosure->writing = environment->writing;
    if (fl_ranks_of(environment, &plan->ranks, NULL) != FL_OK) /* Only a stage that needs them refuses. */
        plan->ranks = (fl_ranks){ .count = 1 };
    choose_seeds(plan, engine_seed);
    return fl_build_plan(plan, err);
}

/* Tasks write what one process would, whatever launcher has started them. */
static fl_status copy_part(fl_plan *plan, const fl_job *job, fl_error *err)
{
    if (!job->part && plan->purpose != FL_TO_DIVIDE)
        return FL_OK;
    plan->environment.rank = 0;
    plan->environment.rank_count = 1;
    if (!job->part)
        return FL_OK;
    if (fl_plan_job(plan)->output.count == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "the job has no `output` to write a part of; use the job that listed it");
    fl_assignment *part = fl_arena_new(&plan->environment.arena, 1, sizeof *part);
    if (!part)
        return fl_fail_memory(err);
    *part = *job->part;
    plan->part = part;
    return FL_OK;
}

/* A helper takes the place of another process's rank, but has this machine's CPUs. */
static fl_status copy_brief(fl_plan *plan, const fl_job *job, fl_error *err)
{
    plan->is_shared_out = job->uses_helpers || job->brief;
    if (plan->is_shared_out && job->stream.name)
        return fl_fail(err, FL_ERR_USAGE, "a job that serves a stream cannot have helpers, or be one");
    if (!job->brief)
        return FL_OK;
    plan->environment.rank = job->brief->rank;
    plan->environment.rank_count = job->brief->ranks;
    plan->environment.local_ranks = job->brief->local_ranks;
    return fl_errand_create(plan, err);
}

static fl_status copy_job(fl_plan *plan, const fl_job *job, fl_error *err)
{
    fl_environment *environment = &plan->environment;
    environment->rank = job->rank;
    environment->rank_count = job->rank_count;
    int workers = job->workers ? job->workers : fl_launcher_cpus(environment);
    environment->workers = FL_MIN(workers + job->more_workers, FL_MAX_WORKERS);
    plan->on_warning = job->on_warning;
    plan->on_bad_row = job->on_bad_row;
    fl_status status = fl_job_nodes(job, false, &environment->arena, &plan->job, err);
    if (status == FL_OK)
        status = copy_part(plan, job, err);
    if (status == FL_OK)
        status = copy_brief(plan, job, err);
    for (const fl_function *function = job->functions; function && status == FL_OK;
         function = function->older)
        status = fl_function_add(&environment->functions, function, &environment->arena, err);
    for (const fl_path_list *each = job->inputs; each && status == FL_OK; each = each->next)
        status = fl_path_list_add(&plan->inputs, each->path, &environment->arena, err);
    for (const fl_path_list *each = job->outputs; each && status == FL_OK; each = each->next)
        status = fl_path_list_add(&plan->outputs, each->path, &environment->arena, err);
    for (int i = 0; i < job->snapshots.count && status == FL_OK; i++)
        status = fl_snapshots_add(&plan->snapshots, job->snapshots.items[i], &environment->arena, err);
    if (status == FL_OK && plan->purpose == FL_TO_RUN && job->profiling != FL_PROFILE_OFF)
        status = fl_profile_create(job->profiling, &environment->arena, &environment->profile, err);
    return status;
}

static fl_status hand_over(fl_plan *plan, fl_status status, fl_plan **out)
{
    fl_plan_deliver_warnings(plan);
    plan->environment.storage.is_planned = true;
    if (status == FL_OK)
        *out = plan;
    else
        fl_plan_free(plan);
    return status;
}

fl_status fl_plan_create(const fl_job *job, fl_purpose purpose, fl_plan **out, fl_error *err)
{
    *out = NULL;
    fl_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fl_fail_memory(err);
    plan->purpose = purpose;
    fl_status status = copy_job(plan, job, err);
    return hand_over(plan, status == FL_OK ? lay_out(plan, err) : status, out);
}

fl_status fl_plan_create_like(const fl_plan *model, fl_plan_choices choices, fl_plan **out, fl_error *err)
{
    *out = NULL;
    fl_plan *plan = calloc(1, sizeof *plan + sizeof choices);
    if (!plan)
        return fl_fail_memory(err);
    const fl_environment *from = &model->environment;
    *plan = (fl_plan){ FL_TO_RUN,
                       memcpy(plan + 1, &choices, sizeof choices),
                       { .workers = from->workers,
                         .rank = from->rank,
                         .rank_count = from->rank_count,
                         .local_ranks = from->local_ranks,
                         .functions = from->functions },
                       .on_bad_row = model->on_bad_row,
                       .job = model->job,
                       .snapshots = model->snapshots,
                       .is_shared_out = model->is_shared_out,
                       .errand = model->errand,
                       .inbox = model->inbox };
    fl_status status = hand_over(plan, lay_out(plan, err), out);
    if (status == FL_OK)
        (*out)->on_warning = model->on_warning;
    return status;
}

void fl_plan_free(fl_plan *plan)
{
    if (!plan)
        return;
    if (plan->executor.started > 0)
        fl_executor_stop(&plan->executor);
    fl_environment_free(&plan->environment);
    fl_pool_close(plan->executor.pool);
    free(plan);
}
