#include "storage/user_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "storage/user_cache_sweep.h"

fl_user_cache fl_user_cache_find(const char *name, int version, fl_environment *environment)
{
    /* The XDG rules say to ignore a relative path. */
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && *cache == '/';
    if (!has_cache && (!home || *home != '/'))
        return (fl_user_cache){ NULL };
    return (fl_user_cache){ fl_arena_printf(&environment->arena, "%s%s/feedline/%s-%d",
                                            has_cache ? cache : home, has_cache ? "" : "/.cache", name,
                                            version),
                            environment };
}

static bool path_of(const fl_user_cache *cache, const fl_object *object, const char *extension,
                    char path[PATH_MAX])
{
    fl_hash name = { 0 };
    fl_hash_text(&name, object->real_path);
    /* Nothing would tell that such an object has been replaced. */
    return object->stamp.version.status != FL_NO_VERSION && cache->folder &&
           snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".%s", cache->folder, name.high, name.low,
                    extension) < PATH_MAX;
}

/* Make room for something new, and say whose it is. */
static bool prepare(const fl_user_cache *cache, const fl_object *object)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 2] = "";
    snprintf(path, sizeof path, "%s", cache->folder);
    fl_user_cache_sweep(dirname(path));
    if (fl_make_directories(cache->folder, 0700) != 0 || !path_of(cache, object, FL_OWNER_EXTENSION, path))
        return false;
    gethostname(host, HOST_NAME_MAX);
    host[strlen(host)] = '\n';
    /* A URL may hold a secret, and asking whether its object is gone would cost a request. */
    const char *name = fl_is_url(object->real_path) ? "" : object->real_path;
    const struct iovec parts[] = { { host, strlen(host) }, { (void *)name, strlen(name) } };
    return fl_put(path, parts, FL_COUNT_OF(parts), cache->environment, NULL) == FL_OK;
}

bool fl_user_cache_read(const fl_user_cache *cache, const fl_object *object, const char *extension,
                        fl_read *read)
{
    char path[PATH_MAX];
    return path_of(cache, object, extension, path) &&
           fl_read_once((fl_path){ cache->environment, path }, read, NULL) == FL_OK;
}

void fl_user_cache_put(const fl_user_cache *cache, const fl_object *object, const char *extension,
                       const void *bytes, size_t size)
{
    char path[PATH_MAX];
    if (path_of(cache, object, extension, path) && prepare(cache, object))
        fl_put(path, &(struct iovec){ (void *)bytes, size }, 1, cache->environment, NULL);
}

void fl_user_cache_remove(const fl_user_cache *cache, const fl_object *object, const char *extension)
{
    char path[PATH_MAX];
    if (path_of(cache, object, extension, path))
        unlink(path);
}

bool fl_user_cache_write_at(const fl_user_cache *cache, const fl_object *object, const char *extension,
                            const void *bytes, size_t size, uint64_t offset)
{
    char path[PATH_MAX];
    if (!path_of(cache, object, extension, path))
        return false;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 && (!prepare(cache, object) || (fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0))
        return false;
    int number = fl_write_at(fd, bytes, size, offset);
    return close(fd) == 0 && number == 0;
}
