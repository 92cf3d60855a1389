/* Against faked /proc and /sys/fs/cgroup trees. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "base/files.h"
#include "cache/machine_memory.h"

#define MIB (UINT64_C(1) << 20)

static char root[] = "/tmp/feedline-test-XXXXXX";

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    cr_assert_eq(fl_make_directories(path, 0700), 0);
    *slash = '/';
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void make_machine(void)
{
    cr_assert(mkdtemp(root));
    put("proc/meminfo", "MemTotal:  10240000 kB\nMemFree: 1024 kB\nMemAvailable:  5120000 kB\n");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_machine(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

TestSuite(machine_memory, .init = make_machine, .fini = remove_machine);

static void expect_mib(uint64_t total, uint64_t spare)
{
    fl_machine_memory memory = fl_machine_memory_read(root);
    cr_expect_eq(memory.total, total * MIB);
    cr_expect_eq(memory.spare, spare * MIB);
}

Test(machine_memory, without_a_limit_is_what_is_available_less_a_margin)
{
    put("proc/self/cgroup", "4:memory:/\n0::/job\n");
    put("sys/fs/cgroup/job/memory.max", "max\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    expect_mib(10000, 4000);
}

Test(machine_memory, follows_a_version_2_ancestor_and_counts_page_cache_as_spare)
{
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    put("sys/fs/cgroup/job/memory.max", "2097152000\n");
    put("sys/fs/cgroup/job/memory.high", "1048576000\n");
    put("sys/fs/cgroup/job/memory.current", "943718400\n");
    put("sys/fs/cgroup/job/memory.stat", "shmem 5\ninactive_file 314572800\nactive_file 104857600\n");
    expect_mib(1000, 400);
}

Test(machine_memory, follows_version_1_in_a_container_that_hides_the_path)
{
    put("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1048576000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "943718400\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 209715200\n");
    expect_mib(1000, 200);
}

Test(machine_memory, counts_reclaimable_slab_as_spare_in_version_2)
{
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "1048576000\n");
    put("sys/fs/cgroup/memory.current", "943718400\n");
    put("sys/fs/cgroup/memory.stat", "slab_unreclaimable 104857600\nslab_reclaimable 314572800\n");
    expect_mib(1000, 300);
}

Test(machine_memory, counts_the_kernel_memory_that_must_be_reclaimable_in_version_1)
{
    put("proc/meminfo",
        "MemTotal: 10240000 kB\nSReclaimable: 409600 kB\nSUnreclaim: 40960 kB\nPageTables: 10240 kB\n");
    put("proc/self/cgroup", "4:memory:/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1048576000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "943718400\n");
    put("sys/fs/cgroup/memory/memory.kmem.usage_in_bytes", "314572800\n");
    expect_mib(1000, 250);
}

Test(machine_memory, is_in_excess_once_a_quarter_of_the_margin_has_gone)
{
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "1048576000\n");
    put("sys/fs/cgroup/memory.current", "964689920\n");
    fl_machine_memory memory = fl_machine_memory_read(root);
    cr_expect(memory.spare == 0 && memory.slack == 5 * (int64_t)MIB && memory.excess == 0);
    put("sys/fs/cgroup/memory.current", "975175680\n");
    cr_expect_eq(fl_machine_memory_read(root).excess, 55 * MIB);
}
