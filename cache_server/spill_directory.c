#include "cache_server/spill_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cache_server/caches.h"
#include "cache_server/catalogue.h"
#include "cache_server/log.h"
#include "cache_server/spill_file.h"

static fl_status check_and_lock(int fd, const char *path, fl_error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_uid != geteuid())
        return fl_fail(err, FL_ERR_IO, "'%s' belongs to another user; choose another --spilldir", path);
    /* Some network file systems cannot lock a directory; there the host's name keeps servers apart. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fl_fail(err, FL_ERR_IO, "another cache server uses '%s'; choose another --spilldir", path);
    return FL_OK;
}

/* Any other kind of file system may be mounted on several machines. */
static bool is_on_own_disk(const char *path)
{
    static const unsigned long kinds[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                           F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,
                                           0x2fc12fc1 /* ZFS */ };
    struct statfs status = { 0 };
    if (statfs(path, &status) != 0)
        return true; /* Making the directory will say what is wrong. */
    for (size_t i = 0; i < FL_COUNT_OF(kinds); i++)
        if ((uint32_t)status.f_type == kinds[i])
            return true;
    return false;
}

/* Only where it must, since a container that restarts on its own volume has another host name. */
static void add_host_name(server *self)
{
    char plain[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    size_t length = (size_t)snprintf(plain, sizeof plain, "%s", self->spill_path);
    snprintf(self->spill_path + length, sizeof self->spill_path - length, "-%s", host);
    /* What was kept without the name goes to the first machine that starts. It replaces no files. */
    int fd = self->options.persist ? open(plain, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd >= 0 && check_and_lock(fd, plain, NULL) == FL_OK && rename(plain, self->spill_path) == 0)
        log_write(LOG_INFO, "renamed '%s' for this machine", plain);
    if (fd >= 0)
        close(fd);
}

static fl_status take_directory(server *self, fl_error *err)
{
    /* Two names, so that forgetting --persist once does not delete what was kept. */
    const char *path = self->spill_path;
    int length = snprintf(self->spill_path, sizeof self->spill_path, "%s/feedline-%u-%d%s",
                          self->options.spill_directory, (unsigned)geteuid(), self->options.port,
                          self->options.persist ? "-persistent" : "");
    if (length >= (int)sizeof self->spill_path - NAME_MAX)
        return fl_fail(err, FL_ERR_IO, "the path of --spilldir is too long; choose a shorter one");
    if (!is_on_own_disk(self->options.spill_directory))
        add_host_name(self);
    int fd =
        mkdir(path, 0700) == 0 || errno == EEXIST ? open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return fl_fail(err, FL_ERR_IO, "cannot make '%s': %s; choose another --spilldir", path,
                       fl_strerror(errno));
    fl_status status = check_and_lock(fd, path, err);
    if (status == FL_OK)
        self->spill_fd = fd;
    else
        close(fd);
    return status;
}

static bool is_in_use(const server *self, const char *name)
{
    for (size_t i = 0; i < self->cache_count; i++)
        if (strcmp(name, spill_file_name(self->caches[i]->shelf).text) == 0)
            return true;
    return false;
}

static void delete_leftovers(const server *self)
{
    DIR *directory = opendir(self->spill_path);
    if (!directory)
        return;
    for (const struct dirent *file; (file = readdir(directory));)
        if (fnmatch("*.rows", file->d_name, 0) == 0 && !is_in_use(self, file->d_name))
            unlinkat(self->spill_fd, file->d_name, 0);
    closedir(directory);
}

fl_status spill_directory_open(server *self, fl_error *err)
{
    fl_status status = take_directory(self, err);
    if (status == FL_OK && self->options.persist)
        status = catalogue_load(self, err);
    if (status != FL_OK)
        return status;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *item = self->caches[i];
        int number = spill_file_restore(self, item);
        if (number != 0)
            log_write(LOG_WARNING, "cannot open '%s/%s': %s", self->spill_path,
                      spill_file_name(item->shelf).text, fl_strerror(number));
        shelf_count_holes(item->shelf, FL_DISK);
    }
    delete_leftovers(self);
    return FL_OK;
}

bool spill_directory_sync(server *self)
{
    if (self->syncer.pending > 0)
        return false;
    bool all_flushed = true;
    for (size_t i = 0; i < self->cache_count; i++)
        all_flushed &= spill_file_sync(self, self->caches[i]);
    return all_flushed;
}

void spill_directory_close(server *self)
{
    if (self->spill_fd < 0)
        return;
    if (!self->options.persist)
        rmdir(self->spill_path);
    close(self->spill_fd);
    self->spill_fd = -1;
}
