#include "storage/proof.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

/* FAT counts in steps of two seconds. */
#define COARSEST_TICK (2 * FL_SECOND + 20 * FL_MILLISECOND)

/*
 * Only the first write to a mapped page sets the times, until the kernel has written that page back, which it
 * does after half a minute. So an older file has no such page.
 */
#define WRITTEN_BACK (120 * FL_SECOND)

static int folder_of(const fl_object *object)
{
    return object->root ? object->root->fd : AT_FDCWD;
}

static bool is_local(const fl_object *object)
{
    return !fl_is_url(object->real_path) &&
           (!object->root || object->root->store == &fl_store_local || object->real_path[0] == '/');
}

static bool is_as_listed(const fl_object *object, const struct stat *status)
{
    return fl_stamp_equal(fl_stamp_of(status), object->stamp) &&
           (!object->inode || object->inode == fl_inode_tag(status));
}

/*
 * The kernel grants a read lease only if nobody has the file open for writing. Should a writer come in that
 * instant, the signal goes to this thread, and is one that does nothing.
 */
static bool has_no_writer(int fd)
{
    return fcntl(fd, F_SETSIG, SIGURG) == 0 &&
           fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() }) == 0 &&
           fcntl(fd, F_SETLEASE, F_RDLCK) == 0 && fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

bool fl_object_is_proven(const fl_object *object, fl_environment *environment)
{
    if (!is_local(object))
        return object->stamp.version.status != FL_NO_VERSION;
    /* Counted to the plan's start, since bytes may have been read ahead at any time after that. */
    int64_t changed = object->stamp.version.status, age = environment->began - changed;
    if (changed % FL_SECOND == 0 && age < COARSEST_TICK)
        return false;
    struct stat status;
    if (age >= WRITTEN_BACK)
        return fstatat(folder_of(object), object->real_path, &status, 0) == 0 &&
               is_as_listed(object, &status);
    int fd = fl_open_to_read(folder_of(object), object->real_path);
    if (fd < 0)
        return false;
    bool is_proven = has_no_writer(fd) && fstat(fd, &status) == 0 && is_as_listed(object, &status);
    close(fd);
    return is_proven;
}

bool fl_object_is_proven_once(const fl_object *object, fl_environment *environment, atomic_int *verdict)
{
    if (*verdict == 0)
        atomic_compare_exchange_strong(verdict, &(int){ 0 },
                                       fl_object_is_proven(object, environment) ? 1 : -1);
    return *verdict > 0;
}

bool fl_object_is_in_memory(const fl_object *object)
{
    struct statfs system;
    return is_local(object) && statfs(object->real_path, &system) == 0 && system.f_type == TMPFS_MAGIC;
}
