/* How much memory the machine, and the cgroups around this process, leave for caches. */
#pragma once

#include <stdint.h>

#define FL_DEFAULT_MEMORY_RATIO 0.8

typedef struct fl_machine_memory {
    uint64_t total; /* Physical memory, or the tightest cgroup's limit. */
    uint64_t spare; /* What could be taken now, leaving the programs that run there a margin to grow. */
    /* What those can take before memory must be given back. Below 0, `excess` says how much. */
    int64_t slack;
    uint64_t excess;
} fl_machine_memory;

/* `root` goes in front of /proc and /sys/fs/cgroup: "" for the real ones. Both cgroup versions count. */
fl_machine_memory fl_machine_memory_read(const char *root);
