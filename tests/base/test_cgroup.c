#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/files.h"

static char root[] = "/tmp/feedline-cgroup-XXXXXX";

static void make_root(void)
{
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cpu_quota, .init = make_root, .fini = remove_root);

static void put(const char *folder, const char *name, const char *text)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", root, folder);
    cr_assert_eq(fl_make_directories(path, 0700), 0);
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
}

Test(cpu_quota, a_version_2_quota_on_a_parent_counts)
{
    int unlimited = fl_usable_cpus(root);
    put("proc/self", "cgroup", "0::/pod/job\n");
    put("sys/fs/cgroup/pod/job", "cpu.max", "max 100000\n");
    cr_expect_eq(fl_usable_cpus(root), unlimited);
    put("sys/fs/cgroup/pod", "cpu.max", "50000 100000\n");
    cr_expect_eq(fl_usable_cpus(root), 1);
}

Test(cpu_quota, a_version_1_quota_counts_inside_a_container)
{
    int unlimited = fl_usable_cpus(root);
    put("proc/self", "cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu", "cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1\n");
    cr_expect_eq(fl_usable_cpus(root), unlimited);
    put("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "100000\n");
    cr_expect_eq(fl_usable_cpus(root), 1);
}
