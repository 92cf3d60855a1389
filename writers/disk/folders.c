#include "writers/disk/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct walk {
    fl_walk_order order;
    fl_dir_visitor visit;
    void *argument;
    char path[PATH_MAX];
} walk;

static bool is_folder(int fd, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

/* NULL at the end, or with an errno value in `number`. */
static const struct dirent *next_entry(DIR *folder, int *number)
{
    errno = 0;
    const struct dirent *entry = readdir(folder);
    *number = entry ? 0 : errno;
    return entry;
}

static int walk_folder(walk *self, int parent_fd, const char *name, size_t length)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        int number = errno;
        if (fd >= 0)
            close(fd);
        /* Such as the lost+found of a disk that the output has to itself. */
        return number == EACCES && length > 0 ? 0 : number;
    }
    int number = 0;
    for (const struct dirent *entry; number == 0 && (entry = next_entry(folder, &number));) {
        size_t end = length + strlen(entry->d_name);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            end + 2 > sizeof self->path)
            continue;
        fl_dir_entry seen = { fd, entry->d_name, self->path, is_folder(fd, entry) };
        memcpy(self->path + length, entry->d_name, end - length);
        self->path[end] = '\0';
        if (self->order == FL_WALK_FOLDERS_FIRST)
            number = self->visit(self->argument, &seen);
        self->path[end] = '/';
        if (number == 0 && seen.is_folder && self->order != FL_WALK_TOP && entry->d_name[0] != '.')
            number = walk_folder(self, fd, entry->d_name, end + 1);
        self->path[end] = '\0';
        if (number == 0 && self->order != FL_WALK_FOLDERS_FIRST)
            number = self->visit(self->argument, &seen);
    }
    closedir(folder);
    return number;
}

int fl_dir_walk(int fd, fl_walk_order order, fl_dir_visitor visit, void *argument)
{
    return walk_folder(&(walk){ order, visit, argument }, fd, ".", 0);
}

int fl_dir_open(int parent_fd, const char *name, bool creates)
{
    if (creates && mkdirat(parent_fd, name, 0777) != 0 && errno != EEXIST)
        return -1;
    return openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int remove_entry(void *kept, const fl_dir_entry *seen)
{
    if (strcmp(seen->path, kept) == 0)
        return 0;
    return unlinkat(seen->folder_fd, seen->name, seen->is_folder ? AT_REMOVEDIR : 0) == 0 ? 0 : errno;
}

int fl_dir_empty(int fd, const char *kept)
{
    return fl_dir_walk(fd, FL_WALK_FOLDERS_LAST, remove_entry, (void *)kept);
}
