/*
 * Preloaded, it shows a machine of 64 CPUs. A process is bound to those that BOUND_TO=FIRST-LAST names in its
 * environment. On a small machine every share of the CPUs would be 1.
 */
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static _Thread_local bool is_unbound;

static void read_binding(pid_t process, long *first, long *last)
{
    char path[64], *entry = NULL, *dash;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/environ", (int)process);
    FILE *file = fopen(path, "re");
    while (file && getdelim(&entry, &capacity, '\0', file) > 0) {
        if (strncmp(entry, "BOUND_TO=", 9) == 0) {
            *first = strtol(entry + 9, &dash, 10);
            *last = strtol(dash + 1, NULL, 10);
        }
    }
    free(entry);
    if (file)
        fclose(file);
}

EXPORTED int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    long first = 0, last = 63;
    if (pid != 0 || !is_unbound)
        read_binding(pid ? pid : getpid(), &first, &last);
    CPU_ZERO_S(cpusetsize, cpuset);
    for (long cpu = first; cpu <= last; cpu++)
        CPU_SET_S((size_t)cpu, cpusetsize, cpuset);
    return 0;
}

/* The library only ever asks for every CPU. */
EXPORTED int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset)
{
    is_unbound = true;
    return 0;
}
