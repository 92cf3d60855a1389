#include "pipeline/ranks/launches.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/processes.h"
#include "base/value.h"

/* The names of its variables. */
typedef struct launcher {
    const char *name;
    const char *rank, *count, *local_rank, *local_count, *machines;
    const char *run[2];  /* Together they name the launch. */
    const char *address; /* Where its ranks meet. */
    const char *needs;   /* Tells it from others that set the same `rank`. */
    fl_launch_kind kind;
    bool (*applies)(void);
    void (*amend)(fl_launch *launch);
} launcher;

/* -1 if the variable is unset, or holds no count. */
static int64_t number_in(const char *variable)
{
    fl_value value = { FL_VALUE_PLAIN, .text = variable ? getenv(variable) : NULL };
    int64_t number;
    return value.text && fl_value_as_int(&value, &number) && number >= 0 && number <= INT32_MAX ? number : -1;
}

static bool is_loopback(const char *host)
{
    return host &&
           (strncmp(host, "127.", 4) == 0 || strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0);
}

/* Two containers can use one port, and two of Slurm's jobs can inherit one. */
static fl_hash begin_run(int64_t count)
{
    fl_hash run = { 0 };
    struct stat network;
    fl_hash_number(&run, stat("/proc/self/ns/net", &network) == 0 ? (int64_t)network.st_ino : 0);
    fl_hash_text(&run, getenv("SLURM_JOB_ID"));
    fl_hash_number(&run, count);
    return run;
}

bool fl_launch_includes(const fl_launch *launch, pid_t process)
{
    return launch->rank_variable && fl_process_shares_variable(process, launch->rank_variable) &&
           (!launch->count_variable || fl_process_shares_variable(process, launch->count_variable));
}

pid_t fl_launch_starter(const fl_launch *launch)
{
    pid_t process = getppid();
    while (fl_launch_includes(launch, process))
        process = fl_process_parent(process);
    return process;
}

/* With --virtual-local-rank every LOCAL_RANK is 0. */
static void amend_torchrun(fl_launch *launch)
{
    fl_ranks *ranks = &launch->ranks;
    if (ranks->local_rank == 0 && ranks->local_count > 0 &&
        ranks->rank / ranks->local_count == number_in("GROUP_RANK"))
        ranks->local_rank = ranks->rank % ranks->local_count;
}

/* DeepSpeed passes only this on when it has MPI start the ranks. */
static void amend_with_local_size(fl_launch *launch)
{
    if (launch->ranks.local_count == 0)
        launch->ranks.local_count = FL_MAX(number_in("LOCAL_SIZE"), 0);
}

/* No variable names a launch, but each has one proxy on each machine. */
static void amend_hydra(fl_launch *launch)
{
    pid_t proxy = getppid();
    while (proxy > 0 && !fl_process_title_has(proxy, "hydra_pmi_proxy"))
        proxy = fl_process_parent(proxy);
    if (proxy > 0) {
        launch->ranks.run = begin_run(launch->ranks.count);
        fl_hash_number(&launch->ranks.run, proxy);
    }
}

/* "2(x3),1" is two tasks on each of three machines, and one on the fourth. */
static int64_t count_slurm_tasks(void)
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

static void amend_slurm(fl_launch *launch)
{
    launch->ranks.local_count = count_slurm_tasks();
    launch->cpus = FL_MAX(number_in("SLURM_CPUS_ON_NODE"), 0);
}

/*
 * What is typed into `srun --pty bash` has the variables of task 0 and runs alone, as does a batch script
 * that is submitted from there. A further srun inherits SLURM_PTY_PORT, so only the ancestors tell these
 * apart.
 */
static bool is_slurm_task(void)
{
    if (number_in("SLURM_PROCID") != 0)
        return true;
    bool has_terminal = getenv("SLURM_PTY_PORT") != NULL;
    for (pid_t process = getppid(); process > 0; process = fl_process_parent(process)) {
        if (fl_process_title_has(process, "slurmstepd: [")) {
            if (fl_process_title_has(process, ".batch"))
                return false;
            break;
        }
        if (has_terminal && fl_process_is_prompt(process))
            return false;
    }
    /* A process that was left in the background has lost its ancestors. */
    return !has_terminal || !fl_process_is_prompt((pid_t)number_in("SLURM_TASK_PID"));
}

static bool is_outside_slurm(void)
{
    return !getenv("SLURM_JOB_ID");
}

static bool is_slurm_task_in_container(void)
{
    return is_outside_slurm() && is_slurm_task();
}

/* `srun --mpi` sets these launchers' variables too, where Slurm's own say more. */
static bool is_pmi_without_srun(void)
{
    return is_outside_slurm() || !getenv("PMI_JOBID");
}

static bool is_pmix_without_srun(void)
{
    const char *space = getenv("PMIX_NAMESPACE");
    return !space || strncmp(space, "slurm.", 6) != 0;
}

#define TORCH_MEETING .run = { "MASTER_ADDR", "MASTER_PORT" }, .address = "MASTER_ADDR"
#define MSRUN_MEETING .run = { "MS_SCHED_HOST", "MS_SCHED_PORT" }, .address = "MS_SCHED_HOST"
#define PMIX_RUN .run = { "PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR" }

static const launcher launchers[] = {
    /* It does not pass its --local_worker_num on. */
    { "msrun", "RANK_ID", "MS_WORKER_NUM", "DEVICE_ID", MSRUN_MEETING, .kind = FL_LAUNCH_SPANS },
    { "msrun", "MS_NODE_ID", "MS_WORKER_NUM", "DEVICE_ID", MSRUN_MEETING, .kind = FL_LAUNCH_SPANS },
    { "torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE", TORCH_MEETING,
      .needs = "GROUP_WORLD_SIZE", .amend = amend_torchrun },
    { "DeepSpeed", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_SIZE", "CROSS_SIZE", TORCH_MEETING,
      .needs = "CROSS_SIZE" },
    { "the launcher", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", TORCH_MEETING,
      .kind = FL_LAUNCH_NAMES, .amend = amend_with_local_size },
    { "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
      "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_MCA_orte_num_nodes", PMIX_RUN },
    { "MindSpore's launch script", "RANK_ID", "RANK_SIZE", .kind = FL_LAUNCH_NAMES },
    { "Horovod", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE",
      "HOROVOD_CROSS_SIZE", .run = { "HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT" } },
    /* Hydra, which comes with MPICH, Intel MPI and MVAPICH. */
    { "mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", .needs = "MPI_LOCALRANKID",
      .amend = amend_hydra },
    { "mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
      "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_NUM_NODES_IN_JOB", .run = { "MPIRUN_ID", "PMI_PORT" } },
    { "mpiexec -pmi-port", "PMI_ID", NULL, "MPI_LOCALRANKID", "MPI_LOCALNRANKS", .needs = "MPI_LOCALRANKID",
      .amend = amend_hydra },
    { "the PMI launcher", "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE",
      .applies = is_pmi_without_srun },
    { "Cray PALS", "PALS_RANKID", NULL, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", .run = { "PALS_APID" },
      .applies = is_outside_slurm },
    { "the PMIx launcher", "PMIX_RANK", PMIX_RUN, .applies = is_pmix_without_srun },
    { "submitit", "SUBMITIT_LOCAL_GLOBALID", "SUBMITIT_LOCAL_NTASKS", "SUBMITIT_LOCAL_LOCALID",
      "SUBMITIT_LOCAL_NTASKS", "SUBMITIT_LOCAL_JOB_NUM_NODES", .run = { "SUBMITIT_LOCAL_JOB_ID" } },
    { "Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_STEP_NUM_NODES",
      .run = { "SLURM_JOB_ID", "SLURM_STEP_ID" }, .applies = is_slurm_task, .amend = amend_slurm },
    /* A container may be handed only these. A batch script's own shell has them too, and is no rank. */
    { "Slurm", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", NULL, "SLURM_NNODES",
      .applies = is_slurm_task_in_container, .amend = amend_slurm },
};

static fl_hash run_of(const launcher *from, int64_t count)
{
    if (!from->run[0] || !getenv(from->run[0]) || (from->run[1] && !getenv(from->run[1])))
        return (fl_hash){ 0 };
    fl_hash run = begin_run(count);
    fl_hash_text(&run, getenv(from->run[0]));
    fl_hash_text(&run, from->run[1] ? getenv(from->run[1]) : NULL);
    return run;
}

static fl_launch read_launch(const launcher *from, int64_t rank, int64_t count)
{
    fl_launch launch = { { from->name, rank, count, number_in(from->local_rank),
                           FL_MAX(number_in(from->local_count), 0), FL_MAX(number_in(from->machines), 0),
                           run_of(from, count) },
                         from->kind,
                         from->rank,
                         from->count };
    if (from->amend)
        from->amend(&launch);
    fl_ranks *ranks = &launch.ranks;
    /* Ranks that meet on loopback are all on this machine. */
    if (ranks->local_count == 0 && from->address && is_loopback(getenv(from->address)))
        ranks->local_count = count;
    ranks->local_count = FL_MAX(count < 0 ? ranks->local_count : FL_MIN(ranks->local_count, count), 0);
    return launch;
}

static bool speaks(const launcher *each)
{
    /* Without a count, rank 0 may be a lone program that has initialised MPI. */
    bool has_ranks =
        each->count ? getenv(each->rank) && getenv(each->count)
                    : number_in(each->rank) > 0 || (getenv(each->rank) && number_in(each->local_count) > 1);
    return has_ranks && (!each->needs || getenv(each->needs)) && (!each->applies || each->applies());
}

int fl_launches_find(fl_launch launches[static FL_MOST_LAUNCHES])
{
    _Static_assert(FL_COUNT_OF(launchers) <= FL_MOST_LAUNCHES, "all may speak at once");
    int found = 0;
    for (const launcher *each = launchers; each < launchers + FL_COUNT_OF(launchers); each++) {
        bool is_taken = false;
        for (int i = 0; i < found; i++)
            is_taken |= strcmp(launches[i].rank_variable, each->rank) == 0;
        if (!is_taken && speaks(each))
            launches[found++] = read_launch(each, number_in(each->rank), number_in(each->count));
    }
    return found;
}

fl_launch fl_launch_of_program(int64_t rank, int64_t count)
{
    /* Lightning and torch.multiprocessing.spawn() set the address, and no RANK. */
    static const launcher program = { "the program", TORCH_MEETING, .kind = FL_LAUNCH_SPANS };
    return read_launch(&program, rank, count);
}

bool fl_launch_awaits_rank(void)
{
    return number_in("MS_WORKER_NUM") > 1 && !getenv("RANK_ID") && !getenv("MS_NODE_ID");
}
