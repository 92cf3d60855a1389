#include "writers/disk/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "writers/disk/folders.h"
#include "writers/disk/ledger_file.h"
#include "writers/disk/tasks.h"

typedef struct walker {
    fl_site_visitor visit;
    void *argument;
} walker;

static int visit_entry(void *argument, const fl_dir_entry *seen)
{
    const walker *self = argument;
    if (!self->visit(self->argument, &(fl_site_entry){ seen->path, seen->is_folder, -1 }))
        return 0;
    bool is_gone = unlinkat(seen->folder_fd, seen->name, seen->is_folder ? AT_REMOVEDIR : 0) == 0;
    return is_gone || seen->is_folder || errno == ENOENT ? 0 : errno;
}

static fl_status disk_walk(fl_ledger *ledger, fl_site_visitor visit, void *argument, fl_error *err)
{
    fl_walk_order order = ledger->location->owns ? FL_WALK_TOP : FL_WALK_FOLDERS_LAST;
    return fl_ledger_status(
        ledger, "", fl_dir_walk(ledger->root.fd, order, visit_entry, &(walker){ visit, argument }), err);
}

/* One name at a time, so that no link can lead out of the output. The ledger keeps the last open. */
static int open_parent(fl_ledger *ledger, const char *path, int *fd)
{
    fl_ledger_file *self = (fl_ledger_file *)ledger;
    size_t length = (size_t)(basename(path) - path);
    if (strlen(path) >= sizeof self->parent)
        return ENAMETOOLONG;
    *fd = length == 0 ? ledger->root.fd : self->parent_fd;
    if (length == 0 || (strlen(self->parent) == length && memcmp(self->parent, path, length) == 0))
        return 0;
    if (self->parent[0])
        close(self->parent_fd);
    *(char *)mempcpy(self->parent, path, length) = '\0';
    *fd = ledger->root.fd;
    for (char *name = self->parent, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        int inner = fl_dir_open(*fd, name, true), number = errno;
        *slash = '/';
        if (*fd != ledger->root.fd)
            close(*fd);
        *fd = self->parent_fd = inner;
        if (inner < 0) {
            self->parent[0] = '\0';
            return number;
        }
    }
    return 0;
}

static fl_status disk_has(fl_ledger *ledger, const char *path, bool *is_there, fl_error *err)
{
    /* Any other path is about to be written, and gets its folders now. */
    bool is_hidden = *path == '.';
    int folder_fd = ledger->root.fd, number = is_hidden ? 0 : open_parent(ledger, path, &folder_fd);
    *is_there = number == 0 &&
                faccessat(folder_fd, is_hidden ? path : basename(path), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return fl_ledger_status(ledger, path, number, err);
}

static fl_status disk_remove(fl_ledger *ledger, const char *path, fl_error *err)
{
    return unlinkat(ledger->root.fd, path, 0) == 0 || errno == ENOENT
               ? FL_OK
               : fl_ledger_status(ledger, path, errno, err);
}

static fl_status disk_make_folder(fl_ledger *ledger, const char *name, fl_error *err)
{
    return mkdirat(ledger->root.fd, name, 0777) == 0 || errno == EEXIST
               ? FL_OK
               : fl_ledger_status(ledger, name, errno, err);
}

static fl_status disk_begin(fl_ledger *ledger, fl_draft_file *file, fl_error *err)
{
    file->fd = openat(ledger->root.fd, fl_disk_draft_path(ledger, file->index).text,
                      O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file->fd < 0 && errno == ENOENT && ledger->request.run)
        return fl_ledger_refuse_late(ledger, err);
    return fl_ledger_status(ledger, file->path, file->fd < 0 ? errno : 0, err);
}

/* A task changes the output only between these two, while nobody can end its run. */
static fl_status begin_change(fl_ledger *ledger, fl_error *err)
{
    if (!ledger->request.run)
        return FL_OK;
    bool is_convened;
    fl_ledger_file_lock_shared(ledger);
    fl_status status = fl_disk_is_convened(ledger, &is_convened, err);
    return status == FL_OK && !is_convened ? fl_ledger_refuse_late(ledger, err) : status;
}

static void end_change(fl_ledger *ledger)
{
    if (ledger->request.run)
        fl_ledger_file_unlock(ledger);
}

static fl_status disk_record(fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry, fl_error *err)
{
    fl_status status = begin_change(ledger, err);
    if (status == FL_OK)
        status = fl_ledger_file_record(ledger, index, entry, err);
    end_change(ledger);
    return status;
}

/* The holder of a run has all the entries, so whoever gets any has outlived it. */
static fl_status disk_claim(fl_ledger *ledger, int64_t first, int64_t end, fl_error *err)
{
    fl_status status = fl_ledger_file_claim(ledger, first, end, err);
    if (status == FL_OK && first < end)
        fl_disk_adjourn(ledger);
    return status;
}

static fl_status disk_commit(fl_ledger *ledger, const fl_draft_file *file, const fl_ledger_entry *entry,
                             fl_error *err)
{
    const fl_phrase name = fl_disk_draft_path(ledger, file->index);
    /* NFS reports a full disk only now, so this comes before the file is recorded. */
    int folder_fd = -1, number = close(file->fd) == 0 ? 0 : errno;
    fl_status status = begin_change(ledger, err);
    if (status == FL_OK)
        status = fl_ledger_status(ledger, file->path,
                                  number ? number : open_parent(ledger, file->path, &folder_fd), err);
    if (status == FL_OK && entry)
        status = fl_ledger_file_record(ledger, file->index, entry, err);
    if (status == FL_OK && renameat(ledger->root.fd, name.text, folder_fd, basename(file->path)) != 0)
        status = fl_ledger_status(ledger, file->path, errno, err);
    end_change(ledger);
    if (status != FL_OK)
        unlinkat(ledger->root.fd, name.text, 0);
    return status;
}

static void disk_discard(fl_ledger *ledger, const fl_draft_file *file)
{
    close(file->fd);
    unlinkat(ledger->root.fd, fl_disk_draft_path(ledger, file->index).text, 0);
}

typedef struct move {
    const fl_ledger *old;
    char path[PATH_MAX]; /* Of the latest entry. */
} move;

/* Before the old files go: is anything in a new one's way, such as a link where a folder must be? */
static int check_way(void *argument, const fl_dir_entry *seen)
{
    move *self = argument;
    struct stat status;
    snprintf(self->path, sizeof self->path, "%s", seen->path);
    if (seen->name[0] == '.' || fstatat(self->old->root.fd, seen->path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        S_ISDIR(status.st_mode) == seen->is_folder)
        return 0;
    return seen->is_folder ? ENOTDIR : EISDIR;
}

static int move_entry(void *argument, const fl_dir_entry *seen)
{
    move *self = argument;
    int to = self->old->root.fd;
    if (seen->name[0] == '.')
        return 0;
    snprintf(self->path, sizeof self->path, "%s", seen->path);
    if (seen->is_folder)
        return mkdirat(to, seen->path, 0777) == 0 || errno == EEXIST ? 0 : errno;
    return renameat(seen->folder_fd, seen->name, to, seen->path) == 0 ? 0 : errno;
}

static fl_status disk_prepare_swap(fl_ledger *staged, fl_error *err)
{
    move way = { staged->replaces };
    /* A power cut must not take the new files once the old ones are gone. */
    int number = syncfs(fl_ledger_fd(staged)) == 0
                     ? fl_dir_walk(staged->root.fd, FL_WALK_FOLDERS_FIRST, check_way, &way)
                     : errno;
    return fl_ledger_status(way.old, way.path, number, err);
}

static fl_status disk_move_in(fl_ledger *staged, fl_error *err)
{
    move way = { staged->replaces };
    int number = fl_dir_walk(staged->root.fd, FL_WALK_FOLDERS_FIRST, move_entry, &way);
    return fl_ledger_status(way.old, way.path, number, err);
}

/* Its ledger is emptied for the ranks that still have it open. */
static void disk_remove_staging(fl_ledger *old, fl_ledger *staged)
{
    fl_phrase name = fl_staging_name(old->location);
    int folder_fd = fl_dir_open(old->root.fd, name.text, false);
    if (folder_fd < 0)
        return;
    fl_ledger_file found = { .fd = openat(folder_fd, old->location->ledger_name,
                                          O_RDWR | O_NOFOLLOW | O_CLOEXEC) };
    if (staged || found.fd < 0 || fl_ledger_file_is_alone(&found.ledger)) {
        fl_disk_remove_tasks(folder_fd, old->location);
        bool is_emptied = found.fd < 0 || ftruncate(found.fd, 0) == 0;
        if (is_emptied && fl_dir_empty(folder_fd, "") == 0)
            unlinkat(old->root.fd, name.text, AT_REMOVEDIR);
    }
    if (found.fd >= 0)
        close(found.fd);
    close(folder_fd);
}

const fl_site fl_site_disk = {
    .has_locks = true,
    .open = fl_ledger_file_open,
    .lock = fl_ledger_file_lock,
    .unlock = fl_ledger_file_unlock,
    .load = fl_ledger_file_load,
    .record = disk_record,
    .replace = fl_ledger_file_replace,
    .claim = disk_claim,
    .is_alone = fl_ledger_file_is_alone,
    .release = fl_ledger_file_release,
    .walk = disk_walk,
    .has = disk_has,
    .remove = disk_remove,
    .make_folder = disk_make_folder,
    .begin = disk_begin,
    .commit = disk_commit,
    .discard = disk_discard,
    .prepare_swap = disk_prepare_swap,
    .move_in = disk_move_in,
    .remove_staging = disk_remove_staging,
    .convene = fl_disk_convene,
    .is_convened = fl_disk_is_convened,
    .adjourn = fl_disk_adjourn,
};
