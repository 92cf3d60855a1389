/* The cgroups that limit this process, in both versions. */
#pragma once

#include <stdint.h>

typedef void (*fl_cgroup_visitor)(void *argument, int version, const char *directory);

/* Visit this process's cgroup for `controller` and each one above it. `root` is "", or a stand-in for "/". */
void fl_cgroup_visit(const char *root, const char *controller, fl_cgroup_visitor visit, void *argument);

/* The text of a small file, to be released with free(); NULL if it cannot be read. */
char *fl_cgroup_read(const char *directory, const char *name);

/* How many CPUs the affinity mask and the cgroups' quotas leave this process. */
int fl_usable_cpus(const char *root);
