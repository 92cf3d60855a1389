#include "base/cgroup.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/numbers.h"

char *fl_cgroup_read(const char *directory, const char *name)
{
    char path[PATH_MAX], *text = NULL;
    size_t length;
    if (snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path)
        fl_read_file(path, 16384, &text, &length);
    return text;
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

void fl_cgroup_visit(const char *root, const char *controller, fl_cgroup_visitor visit, void *argument)
{
    char *text = fl_cgroup_read(root, "proc/self/cgroup");
    for (char *rest = text, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        int version = path && *controllers ? 1 : 2;
        if (!path || (version == 1 && !lists(controllers, controller)))
            continue;
        /* In a container the path may not exist, and the top of the mount is the container's own cgroup. */
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            char directory[PATH_MAX];
            snprintf(directory, sizeof directory, "%s/sys/fs/cgroup/%s%s", root,
                     version == 1 ? controller : "", path);
            visit(argument, version, directory);
        }
    }
    free(text);
}

/* Version 2 has "QUOTA PERIOD" in one file. No limit is "max" there, and -1 in version 1. */
static void apply_cpu_quota(void *argument, int version, const char *directory)
{
    int *cpus = argument;
    char *quota_text = fl_cgroup_read(directory, version == 1 ? "cpu.cfs_quota_us" : "cpu.max"), *rest = NULL;
    char *period_text = version == 1 ? fl_cgroup_read(directory, "cpu.cfs_period_us") : NULL;
    int64_t quota = quota_text ? strtoll(quota_text, &rest, 10) : 0;
    int64_t period = rest ? strtoll(period_text ? period_text : rest, NULL, 10) : 0;
    if (quota > 0 && period > 0)
        *cpus = (int)FL_MIN(*cpus, fl_divide_up(quota, period));
    free(quota_text);
    free(period_text);
}

int fl_usable_cpus(const char *root)
{
    cpu_set_t allowed[8];
    int cpus = sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
    fl_cgroup_visit(root, "cpu", apply_cpu_quota, &cpus);
    return cpus;
}
