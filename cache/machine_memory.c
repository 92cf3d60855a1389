#include "cache/machine_memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/numbers.h"

#define MIB (UINT64_C(1) << 20)

typedef struct cgroup_files {
    const char *limit, *soft_limit, *usage, *reclaimable[3];
} cgroup_files;

static const cgroup_files files_of_version[] = {
    [1] = { "memory.limit_in_bytes",
            NULL,
            "memory.usage_in_bytes",
            { "total_inactive_file ", "total_active_file " } },
    [2] = { "memory.max",
            "memory.high",
            "memory.current",
            { "inactive_file ", "active_file ", "slab_reclaimable " } },
};

/* The number on the line that starts with `key`. "max" is no number. */
static uint64_t number_after(const char *text, const char *key, uint64_t otherwise)
{
    for (const char *line = key ? text : NULL; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end;
        uint64_t number = strtoull(line + strlen(key), &end, 10);
        return end == line + strlen(key) ? otherwise : number;
    }
    return otherwise;
}

static uint64_t read_number(const char *directory, const char *name, uint64_t otherwise)
{
    char *text = name ? fl_cgroup_read(directory, name) : NULL;
    uint64_t number = number_after(text, "", otherwise);
    free(text);
    return number;
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount > part ? amount - part : 0;
}

typedef struct survey {
    fl_machine_memory memory;
    uint64_t reclaimable_slab, pinned_kernel; /* Of the whole machine. */
} survey;

/* Caches grow up to the margin, and shrink once a quarter of it has gone, so they do not do both in turn. */
static void apply_limit(fl_machine_memory *memory, uint64_t limit, uint64_t unused)
{
    uint64_t margin = FL_MIN(FL_MAX(limit / 10, 32 * MIB), 4096 * MIB), alarm = margin - margin / 4;
    memory->total = FL_MIN(memory->total, limit);
    memory->spare = FL_MIN(memory->spare, less(unused, margin));
    memory->slack = FL_MIN(memory->slack, (int64_t)unused - (int64_t)alarm);
    if (unused < alarm)
        memory->excess = FL_MAX(memory->excess, margin + margin / 4 - unused);
}

/* Version 1 gives only the sum of a cgroup's kernel memory. This much of it must be reclaimable. */
static uint64_t least_reclaimable_slab(const survey *all, const char *directory)
{
    uint64_t kernel = read_number(directory, "memory.kmem.usage_in_bytes", 0);
    return FL_MIN(less(kernel, all->pinned_kernel), all->reclaimable_slab);
}

static void apply_cgroup(void *argument, int version, const char *directory)
{
    survey *all = argument;
    const cgroup_files *files = &files_of_version[version];
    uint64_t limit = read_number(directory, files->limit, UINT64_MAX);
    uint64_t soft_limit = read_number(directory, files->soft_limit, UINT64_MAX);
    limit = FL_MIN(limit, soft_limit);
    if (limit >= UINT64_C(1) << 60)
        return;
    /* Reading a dataset fills a cgroup with page cache and inodes, which the kernel gives back on demand. */
    uint64_t used = read_number(directory, files->usage, 0);
    char *statistics = fl_cgroup_read(directory, "memory.stat");
    for (size_t i = 0; i < FL_COUNT_OF(files->reclaimable); i++)
        used = less(used, number_after(statistics, files->reclaimable[i], 0));
    free(statistics);
    if (version == 1)
        used = less(used, least_reclaimable_slab(all, directory));
    apply_limit(&all->memory, limit, less(limit, used));
}

fl_machine_memory fl_machine_memory_read(const char *root)
{
    survey all = { { UINT64_MAX, UINT64_MAX, INT64_MAX } };
    uint64_t physical_kib = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
    char *text = fl_cgroup_read(root, "proc/meminfo");
    physical_kib = number_after(text, "MemTotal:", physical_kib);
    apply_limit(&all.memory, physical_kib * 1024, number_after(text, "MemAvailable:", physical_kib) * 1024);
    static const char *const pinned[] = { "SUnreclaim:", "KernelStack:", "PageTables:", "Percpu:" };
    for (size_t i = 0; i < FL_COUNT_OF(pinned); i++)
        all.pinned_kernel += number_after(text, pinned[i], 0) * 1024;
    all.reclaimable_slab = number_after(text, "SReclaimable:", 0) * 1024;
    free(text);

    fl_cgroup_visit(root, "memory", apply_cgroup, &all);
    return all.memory;
}
