#include "core/launcher.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "core/cgroup.h"
#include "core/numbers.h"
#include "core/threads.h"
#include "core/value.h"

/* The names of its variables. */
typedef struct launcher {
    const char *name;
    const char *rank, *count, *local_rank, *local_count, *machines;
    const char *unless;
    int64_t (*count_locally)(const fl_ranks *ranks); /* Instead of `local_count`. */
    bool may_bind;
    const char *run[2]; /* Together they name the launch. */
} launcher;

/* -1 if the variable is unset, or holds no count. */
static int64_t number_in(const char *variable)
{
    fl_value value = { FL_VALUE_PLAIN, .text = variable ? getenv(variable) : NULL };
    int64_t number;
    return value.text && fl_value_as_int(&value, &number) && number >= 0 && number <= INT32_MAX ? number : -1;
}

/* Ranks that meet on loopback are all on this machine. */
static int64_t count_if_on_loopback(const char *variable, const fl_ranks *ranks)
{
    const char *host = getenv(variable);
    bool is_loopback =
        host && (strncmp(host, "127.", 4) == 0 || strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0);
    return is_loopback ? ranks->count : 0;
}

/* msrun does not pass its --local_worker_num on. */
static int64_t count_msrun_workers(const fl_ranks *ranks)
{
    return count_if_on_loopback("MS_SCHED_HOST", ranks);
}

/* Lightning and torch.multiprocessing.spawn() set only the address. */
static int64_t count_torch_ranks(const fl_ranks *ranks)
{
    int64_t count = number_in("LOCAL_WORLD_SIZE");
    return count > 0 ? FL_MIN(count, ranks->count) : count_if_on_loopback("MASTER_ADDR", ranks);
}

/* "2(x3),1" is two tasks on each of three machines, and one on the fourth. */
static int64_t count_slurm_tasks(const fl_ranks *ranks)
{
    char *text = getenv("SLURM_STEP_TASKS_PER_NODE");
    if (!text)
        text = getenv("SLURM_TASKS_PER_NODE");
    for (int64_t machine = FL_MAX(number_in("SLURM_NODEID"), 0); text;) {
        int64_t tasks = strtoll(text, &text, 10);
        int64_t machines = strncmp(text, "(x", 2) == 0 ? strtoll(text + 2, &text, 10) : 1;
        if (machine < machines)
            return tasks;
        machine -= FL_MAX(machines, 0);
        text = strchr(text, ',');
        text = text ? text + 1 : NULL;
    }
    return 0;
}

/* Those that the others often start come first. */
static const launcher launchers[] = {
    { "msrun", "RANK_ID", "MS_WORKER_NUM", "DEVICE_ID", .count_locally = count_msrun_workers,
      .may_bind = true, .run = { "MS_SCHED_HOST", "MS_SCHED_PORT" } },
    { "msrun", "MS_NODE_ID", "MS_WORKER_NUM", "DEVICE_ID", .count_locally = count_msrun_workers,
      .may_bind = true, .run = { "MS_SCHED_HOST", "MS_SCHED_PORT" } },
    { "torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", NULL, "GROUP_WORLD_SIZE",
      .count_locally = count_torch_ranks, .run = { "MASTER_ADDR", "MASTER_PORT" } },
    { "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
      "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_MCA_orte_num_nodes", .may_bind = true,
      .run = { "PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR" } },
    { "MindSpore's launch script", "RANK_ID", "RANK_SIZE", .may_bind = true },
    { "Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_STEP_NUM_NODES",
      .count_locally = count_slurm_tasks, .may_bind = true, .run = { "SLURM_JOB_ID", "SLURM_STEP_ID" } },
    /* A container may be handed only these. A batch script's own shell has them too, and is no rank. */
    { "Slurm", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", NULL, "SLURM_NNODES",
      .unless = "SLURM_JOB_ID", .count_locally = count_slurm_tasks, .may_bind = true },
};

static fl_hash run_named_by(const char *first, const char *second)
{
    fl_hash run = { 0 };
    if (first && getenv(first) && getenv(second)) {
        fl_hash_text(&run, getenv(first));
        fl_hash_text(&run, getenv(second));
    }
    return run;
}

static fl_status read_ranks(const launcher *from, fl_ranks *out, fl_error *err)
{
    fl_ranks ranks = { from->name, number_in(from->rank), number_in(from->count),
                       number_in(from->local_rank) };
    if (ranks.rank < 0 || ranks.rank >= ranks.count)
        return fl_fail(err, FL_ERR_JOB,
                       "%s='%s' and %s='%s' are not a rank and a count of ranks; correct them, or "
                       "give num_shards and shard_id",
                       from->rank, getenv(from->rank), from->count, getenv(from->count));
    int64_t local_count = from->count_locally ? from->count_locally(&ranks) : number_in(from->local_count);
    ranks.local_count = FL_MIN(FL_MAX(local_count, 0), ranks.count);
    ranks.machines = FL_MAX(number_in(from->machines), 0);
    ranks.may_bind = from->may_bind;
    ranks.run = run_named_by(from->run[0], from->run[1]);
    *out = ranks;
    return FL_OK;
}

static fl_status ask_launchers(fl_ranks *out, fl_error *err)
{
    *out = (fl_ranks){ .count = 1, .local_count = 1, .machines = 1 };
    /* The launcher that started msrun would give all of a machine's workers one rank. */
    if (number_in("MS_WORKER_NUM") > 1 && !getenv("RANK_ID") && !getenv("MS_NODE_ID"))
        return fl_fail(err, FL_ERR_JOB,
                       "msrun has not given this worker a rank yet; pass it --node_rank, or call "
                       "mindspore.communication.init() first");
    for (const launcher *each = launchers; each < launchers + FL_COUNT_OF(launchers); each++)
        if (getenv(each->rank) && getenv(each->count) && !(each->unless && getenv(each->unless)))
            return read_ranks(each, out, err);
    return FL_OK;
}

fl_status fl_ranks_of(const fl_environment *environment, fl_ranks *out, fl_error *err)
{
    if (environment->rank_count == 0)
        return ask_launchers(out, err);
    /* Only a launcher that agrees knows about these ranks' machines. */
    if (ask_launchers(out, NULL) == FL_OK && out->rank == environment->rank &&
        out->count == environment->rank_count)
        return FL_OK;
    fl_ranks ranks = { "the program", environment->rank, environment->rank_count, .local_rank = -1 };
    ranks.local_count = count_if_on_loopback("MASTER_ADDR", &ranks);
    ranks.run = run_named_by("MASTER_ADDR", "MASTER_PORT");
    /* Programs that a launcher has started side by side still share the CPUs. */
    if (ranks.count == 1) {
        ranks.local_count = out->local_count;
        ranks.may_bind = out->may_bind;
    }
    *out = ranks;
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

int fl_launcher_cpus(const fl_environment *environment)
{
    int own = fl_usable_cpus(""), shared = own;
    fl_ranks ranks;
    if (fl_ranks_of(environment, &ranks, NULL) != FL_OK || ranks.local_count < 2)
        return own;
    /* A mask that is this rank's alone must not be divided again. */
    pthread_t thread;
    if (ranks.may_bind && fl_thread_start(&thread, count_unbound_cpus, &shared, NULL) == FL_OK)
        pthread_join(thread, NULL);
    return (int)FL_MIN(own, fl_divide_up(shared, ranks.local_count));
}
