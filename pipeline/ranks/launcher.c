#include "pipeline/ranks/launcher.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/numbers.h"
#include "base/processes.h"
#include "base/threads.h"

/* From the inside out. The program's own ranks come before any launcher's. */
typedef struct nest {
    fl_launch launches[1 + FL_MOST_LAUNCHES];
    fl_launch *end;
} nest;

static void find_nest(const fl_environment *environment, nest *out)
{
    out->end = out->launches;
    if (environment->rank_count > 0)
        *out->end++ = fl_launch_of_program(environment->rank, environment->rank_count);
    out->end += fl_launches_find(out->end);
}

/* Whether both speak of the same ranks, as when a script copies SLURM_PROCID to RANK. */
static bool agree(const fl_launch *inner, const fl_launch *outer)
{
    return inner->ranks.rank == outer->ranks.rank &&
           (inner->ranks.count == outer->ranks.count || !outer->count_variable);
}

static fl_status check_numbers(const fl_launch *launch, fl_error *err)
{
    const char *rank = launch->rank_variable, *count = launch->count_variable;
    if (!count)
        return fl_fail(
            err, FL_ERR_JOB,
            "%s has started several ranks and does not say how many; in each, set RANK to its %s and "
            "WORLD_SIZE to their count, or give num_shards and shard_id",
            launch->ranks.launcher, rank);
    if (launch->ranks.rank < 0 || launch->ranks.rank >= launch->ranks.count)
        return fl_fail(err, FL_ERR_JOB,
                       "%s='%s' and %s='%s' are not a rank and a count of ranks; correct them, or "
                       "give num_shards and shard_id",
                       rank, getenv(rank), count, getenv(count));
    return FL_OK;
}

/* Whether `chosen` was set before `other` started its ranks, so that they all have the same. */
static bool is_handed_down(const fl_launch *chosen, const fl_launch *other)
{
    if (other->kind != FL_LAUNCH_STARTS || other->ranks.count < 2 || agree(chosen, other))
        return false;
    /* No ancestor shows what srun hands down. A batch script that exports RANK=$SLURM_PROCID gives this. */
    if (chosen->kind == FL_LAUNCH_NAMES && chosen->ranks.rank == 0 &&
        chosen->ranks.count == other->ranks.count)
        return true;
    return fl_launch_includes(chosen, fl_launch_starter(other));
}

static fl_status check_launchers(const nest *all, fl_error *err)
{
    /* The launcher that started msrun would give all of a machine's workers one rank. */
    if (fl_launch_awaits_rank())
        return fl_fail(err, FL_ERR_JOB,
                       "msrun has not given this worker a rank yet; pass it --node_rank, or call "
                       "mindspore.communication.init() first");
    const fl_launch *chosen = all->launches;
    fl_status status = chosen < all->end ? check_numbers(chosen, err) : FL_OK;
    for (const fl_launch *other = chosen + 1; other < all->end && status == FL_OK; other++)
        if (is_handed_down(chosen, other))
            status =
                fl_fail(err, FL_ERR_JOB,
                        "%s=%" PRId64 " and %s=%" PRId64 " were set before %s started its %" PRId64
                        " ranks, so each would get the same rows; unset them, set them in each rank, or give "
                        "num_shards and shard_id",
                        chosen->rank_variable, chosen->ranks.rank, chosen->count_variable,
                        chosen->ranks.count, other->ranks.launcher, other->ranks.count);
    return status;
}

static void fill_in(fl_ranks *ranks, const fl_ranks *from)
{
    if (ranks->local_rank < 0)
        ranks->local_rank = from->local_rank;
    if (ranks->local_count == 0)
        ranks->local_count = FL_MIN(from->local_count, ranks->count);
    if (ranks->machines == 0 && ranks->local_count == from->local_count)
        ranks->machines = from->machines;
    if (fl_hash_equal(ranks->run, (fl_hash){ 0 }))
        ranks->run = from->run;
}

fl_status fl_ranks_of(const fl_environment *environment, fl_ranks *out, fl_error *err)
{
    *out = (fl_ranks){ .count = 1, .local_count = 1, .machines = 1 };
    nest all;
    find_nest(environment, &all);
    fl_status status = environment->rank_count > 0 ? FL_OK : check_launchers(&all, err);
    if (status != FL_OK || all.end == all.launches)
        return status;
    /* If the program only repeats a launcher's numbers, use the launcher, which knows more. */
    const fl_launch *chosen = all.launches;
    if (!chosen->rank_variable && chosen + 1 < all.end && chosen[1].count_variable &&
        agree(chosen, chosen + 1))
        chosen++;
    *out = chosen->ranks;
    /* Only a launcher that agrees knows about these ranks' machines. */
    for (const fl_launch *other = all.launches; other < all.end; other++)
        if (agree(chosen, other))
            fill_in(out, &other->ranks);
    if (environment->local_ranks > 0)
        *out = (fl_ranks){ out->launcher, out->rank, out->count, -1, environment->local_ranks };
    if (out->count == 1)
        out->local_count = 1;
    return FL_OK;
}

/* On a thread of its own, whose mask the kernel cuts down to the cpuset. */
static void *count_unbound_cpus(void *cpus)
{
    cpu_set_t all[8];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
    *(int *)cpus = fl_usable_cpus("");
    return NULL;
}

/* The CPUs that a launch's ranks share on this machine, though each may be bound to fewer. */
static int64_t cpus_of(const fl_launch *launch, int own)
{
    int cpus = own, starters = fl_process_cpus_around(fl_launch_starter(launch));
    pthread_t thread;
    if (fl_thread_start(&thread, count_unbound_cpus, &cpus, NULL) == FL_OK)
        pthread_join(thread, NULL);
    if (starters > 0)
        cpus = FL_MIN(cpus, starters);
    return launch->cpus > 0 ? FL_MIN(cpus, launch->cpus) : cpus;
}

/* Guess `local_count` from an outer launch, as if each of srun's tasks ran one msrun with an equal share. */
static void count_from_outside(fl_launch *launch, const fl_launch *end)
{
    fl_ranks *ranks = &launch->ranks;
    for (const fl_launch *outer = launch + 1; outer < end && ranks->local_count == 0; outer++)
        if (outer->ranks.count > 1 && ranks->count % outer->ranks.count == 0)
            ranks->local_count =
                fl_count_multiply(ranks->count / outer->ranks.count, outer->ranks.local_count);
}

/* The launch further out that counts the same processes, if any. */
static fl_launch *same_processes(fl_launch *launch, const fl_launch *end)
{
    for (fl_launch *outer = launch + 1; outer < end; outer++)
        if (agree(launch, outer) || (launch->kind != FL_LAUNCH_STARTS && outer->ranks.local_count > 1))
            return outer;
    return NULL;
}

int fl_launcher_cpus(const fl_environment *environment)
{
    nest all;
    find_nest(environment, &all);
    int own = fl_usable_cpus("");
    int64_t share = own, sharers = 1;
    for (fl_launch *launch = all.launches; launch < all.end; launch++) {
        if (launch->kind == FL_LAUNCH_SPANS)
            count_from_outside(launch, all.end);
        fl_launch *outer = same_processes(launch, all.end);
        if (outer) {
            outer->ranks.local_count = FL_MAX(outer->ranks.local_count, launch->ranks.local_count);
        } else if (launch->ranks.local_count > 1) {
            sharers = FL_MIN(sharers * FL_MIN(launch->ranks.local_count, INT32_MAX), INT32_MAX);
            int64_t cpus = fl_divide_up(cpus_of(launch, own), sharers);
            share = FL_MIN(share, cpus);
        }
    }
    return (int)share;
}
