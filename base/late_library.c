#include "base/late_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char in_own_file = 0;

bool fl_find_own_file(char path[PATH_MAX])
{
    Dl_info info;
    struct link_map *object = NULL;
    bool in_library = dladdr1(&in_own_file, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0];
    return realpath(in_library ? object->l_name : "/proc/self/exe", path) != NULL;
}

/* Of threads that come together, the first sets each pointer. A lock could be inherited by a fork. */
fl_status fl_late_library_load(fl_late_library *library, fl_error *err)
{
    if (atomic_load_explicit(&library->is_loaded, memory_order_acquire))
        return FL_OK;
    char own[PATH_MAX], path[2 * PATH_MAX];
    if (!fl_find_own_file(own))
        return fl_fail(err, FL_ERR_IO, "cannot tell where feedline is installed: %s", fl_strerror(errno));
    snprintf(path, sizeof path, "%.*s/../lib/libfeedline_%s.so", (int)(strrchr(own, '/') - own), own,
             library->name);
    errno = 0;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL), **table = library->table;
    for (size_t i = 0; handle && library->functions[i]; i++) {
        void *function = dlsym(handle, library->functions[i]), *unset = NULL;
        __atomic_compare_exchange_n(&table[i], &unset, function, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        handle = function ? handle : NULL;
    }
    if (!handle && errno == ENOMEM)
        return fl_fail_memory(err);
    if (!handle)
        return fl_fail(err, FL_ERR_IO, "cannot load a library (%s); install feedline again", dlerror());
    atomic_store_explicit(&library->is_loaded, true, memory_order_release);
    return FL_OK;
}
