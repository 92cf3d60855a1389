#include "storage/object.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "base/threads.h"
#include "storage/folder_memo.h"

enum {
    FILES_PER_TASK = 512,
    MOST_KEPT_OPEN = 4096,
    /* Lanes are a luxury, so they leave the low numbers, which select() needs, to the host program. */
    MOST_FOR_STRIPES = 256
};

typedef struct finder {
    fl_object *objects;
    fl_environment *environment;
    pthread_mutex_t arena_lock;
} finder;

static fl_status find_object(void *argument, int64_t index, fl_error *err)
{
    finder *all = argument;
    fl_object *object = &all->objects[index];
    char real[PATH_MAX];
    fl_object_info info;
    fl_status status = fl_stat_as_listed((fl_path){ all->environment, object->path }, &info, err);
    if (status == FL_OK && info.kind != FL_OBJECT_FILE)
        return fl_fail(err, FL_ERR_IO, "'%s' is %s; name a file", object->path,
                       info.kind == FL_OBJECT_FOLDER ? "a folder" : "a pipe or device");
    if (status == FL_OK)
        status = fl_real_name(object->path, real, err);
    if (info.kind == FL_OBJECT_MISSING && !info.is_link && !fl_is_absolute(object->path))
        fl_error_set(err, "%s; the path starts at the current directory", err->message);
    if (status != FL_OK)
        return fl_cannot(info.is_link ? "read" : "open", object->path, status, err);
    object->stamp = info.stamp;
    object->inode = info.inode;
    pthread_mutex_lock(&all->arena_lock);
    object->real_path = fl_arena_text(&all->environment->arena, real, strlen(real));
    pthread_mutex_unlock(&all->arena_lock);
    return object->real_path ? FL_OK : fl_fail_memory(err);
}

fl_status fl_objects_find(fl_object *objects, int count, fl_environment *environment, fl_error *err)
{
    finder all = { objects, environment, PTHREAD_MUTEX_INITIALIZER };
    int threads = count > 0 && fl_is_remote(objects->path) ? FL_LISTING_THREADS : environment->workers;
    fl_status status = fl_parallel_try(threads, count, find_object, &all, err);
    int64_t newest = 0;
    for (int i = 0; i < count; i++)
        newest = FL_MAX(newest, objects[i].stamp.version.status);
    fl_stamp_settle(newest);
    return status;
}

typedef struct stamping {
    fl_listed_file *files;
    int64_t count;
    const fl_root *root;
    fl_environment *environment;
    int64_t files_per_task;
} stamping;

static fl_status stamp_some(void *argument, int64_t task, fl_error *err)
{
    const stamping *all = argument;
    fl_status status = all->environment->cancelled ? fl_fail(err, FL_ERR_CANCELLED, "cancelled") : FL_OK;
    int64_t end = FL_MIN((task + 1) * all->files_per_task, all->count);
    for (int64_t i = task * all->files_per_task; i < end && status == FL_OK; i++) {
        fl_object_info info;
        status = fl_stat_as_listed((fl_path){ all->environment, all->files[i].path, all->root }, &info, err);
        status = status == FL_ERR_DATA ? FL_OK : fl_cannot("read", all->files[i].path, status, err);
        if (info.kind == FL_OBJECT_FILE)
            all->files[i] = (fl_listed_file){ all->files[i].path, info.stamp, info.inode };
    }
    return status;
}

fl_status fl_listed_files_stamp(fl_listed_file *files, int64_t count, const fl_root *root,
                                fl_environment *environment, fl_error *err)
{
    bool is_remote =
        count > 0 && (fl_is_url(files->path) ? fl_is_remote(files->path) : root && root->store->is_remote);
    /* Threads that are far apart in a sorted list wait for different folders. */
    int64_t each =
        is_remote ? FL_MIN(fl_divide_up(count, FL_LISTING_THREADS), FILES_PER_TASK) : FILES_PER_TASK;
    fl_status status =
        fl_parallel_try(is_remote ? FL_LISTING_THREADS : environment->workers, fl_divide_up(count, each),
                        stamp_some, &(stamping){ files, count, root, environment, each }, err);
    int64_t newest = 0;
    for (int64_t i = 0; i < count; i++)
        newest = FL_MAX(newest, files[i].stamp.version.status);
    fl_stamp_settle(newest);
    return status;
}

static fl_object_info examine(const fl_object *object, fl_environment *environment)
{
    fl_object_info info;
    fl_stat((fl_path){ environment, object->real_path, object->root }, &info, NULL);
    return info;
}

bool fl_object_is_unchanged(const fl_object *object, fl_environment *environment)
{
    fl_object_info now = examine(object, environment);
    return fl_stamp_equal(now.stamp, object->stamp) && (!object->inode || object->inode == now.inode);
}

void fl_object_hash(const fl_object *object, bool is_old, fl_identity kind, fl_hash *hash)
{
    fl_stamp stamp = kind == FL_IDENTITY_CURRENT && is_old ? examine(object, NULL).stamp : object->stamp;
    if (kind == FL_IDENTITY_LISTING) {
        fl_hash_text(hash, object->root ? object->path : basename(object->path));
        fl_hash_number(hash, stamp.size);
    } else if (kind != FL_IDENTITY_SETTINGS) {
        fl_hash_text(hash, object->real_path);
        fl_hash_bytes(hash, &stamp, sizeof stamp);
        hash->low ^= kind == FL_IDENTITY_CONTENT ? object->inode : 0;
    }
}

fl_status fl_object_check_input(const fl_object *object, bool is_old, fl_enclosure *enclosure, fl_error *err)
{
    fl_input input = { object->root ? object->root->fd : AT_FDCWD, fl_object_prefix(object),
                       object->real_path, is_old ? NULL : &object->stamp };
    return fl_enclosure_check_input(enclosure, &input, err);
}

/* By all the plans of this process, since they share one limit. */
static atomic_int kept_open;

static void close_kept(void *argument)
{
    fl_kept_handles *kept = argument;
    for (unsigned stripe = 0; stripe < kept->stripes; stripe++) {
        kept_open -= kept->handles[stripe] != FL_NO_HANDLE && !kept->store->is_remote;
        fl_file_close(&(fl_file){ kept->store, kept->handles[stripe] });
    }
}

fl_status fl_objects_keep_open(fl_object *objects, int count, int stripes, fl_environment *environment,
                               fl_error *err)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    int allowance = (int)FL_MIN(limit.rlim_cur / 4, MOST_KEPT_OPEN);
    stripes = FL_MAX(FL_MIN(FL_MIN(allowance, MOST_FOR_STRIPES) / count, stripes), 1);
    fl_status status = FL_OK;
    for (fl_object *object = objects; object < objects + count && status == FL_OK; object++) {
        fl_kept_handles *kept = object->kept =
            fl_arena_new(&environment->arena, 1, sizeof *kept + (size_t)stripes * sizeof *kept->handles);
        if (!kept)
            return fl_fail_memory(err);
        *kept = (fl_kept_handles){ .stripes = (unsigned)stripes, .allowance = allowance };
        for (int stripe = 0; stripe < stripes; stripe++)
            atomic_init(&kept->handles[stripe], FL_NO_HANDLE);
        status = fl_store_of(object->real_path, &kept->store, err);
        if (kept->store->is_remote)
            kept->stripes = 1;
        if (status == FL_OK)
            status = fl_arena_on_free(&environment->arena, close_kept, kept, err);
    }
    return status;
}

static bool keep_open(fl_kept_handles *kept, unsigned stripe, fl_handle handle)
{
    fl_handle none = FL_NO_HANDLE;
    /* A remote handle is no descriptor, and may hold where a redirect has led. */
    if (kept && kept->store->is_remote)
        return atomic_compare_exchange_strong(kept->handles, &none, handle);
    if (!kept || kept_open >= kept->allowance)
        return false;
    if (kept_open++ < kept->allowance &&
        atomic_compare_exchange_strong(&kept->handles[stripe % kept->stripes], &none, handle))
        return true;
    kept_open--;
    return false;
}

void fl_object_user_rest(fl_object_user *user)
{
    fl_file_close(&user->own_file);
    user->own_path = NULL;
}

fl_status fl_object_open_and_read(fl_object_user *user, const fl_object *object, fl_read *read, fl_error *err)
{
    static atomic_uint last_stripe;
    const fl_path path = { user->environment, object->real_path, object->root };
    if (user->stripe == 0)
        user->stripe = ++last_stripe;
    fl_handle handle = fl_kept_handle(user, object);
    if (handle != FL_NO_HANDLE)
        return fl_file_read(path, (fl_file){ object->kept->store, handle }, read, err);
    fl_file file = user->own_file;
    if (user->own_path != object->real_path) {
        fl_object_user_rest(user);
        fl_status status = fl_file_open(path, &file, err);
        if (status != FL_OK)
            return status;
        bool is_kept = keep_open(object->kept, user->stripe, file.handle);
        /* Another thread was quicker, and one version and one redirect must serve them both. */
        if (!is_kept && object->kept && file.store->is_remote) {
            fl_file_close(&file);
            file = (fl_file){ object->kept->store, fl_kept_handle(user, object) };
        } else if (!is_kept) {
            user->own_path = object->real_path;
            user->own_file = file;
        }
    }
    return fl_file_read(path, file, read, err);
}
