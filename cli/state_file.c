#include "cli/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/memory.h"

enum {
    MOST_STATE_BYTES = 1 << 24
};

static fl_status fail_to_resume(fl_error *err, fl_status status, const char *path, const char *cause)
{
    return fail(err, status, "cannot resume from '%s': %s", path, cause);
}

/* To be released with free(). NULL, with the cause, if the file cannot be read or is no text of a state's
 * size. */
static char *read_state(const char *path, const char **problem)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        *problem = strerror(errno);
        return NULL;
    }
    char *text = checked(malloc(MOST_STATE_BYTES + 1));
    size_t size = fread(text, 1, MOST_STATE_BYTES, file);
    *problem = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    text[size] = '\0';
    if (!*problem && (size == MOST_STATE_BYTES || strlen(text) != size))
        *problem = "this is not a state that feedline saved";
    if (!*problem)
        return text;
    free(text);
    return NULL;
}

fl_status restore_from_file(fl_iterator *iterator, const char *path, const char *saves_to, fl_error *err)
{
    const char *problem;
    char *text = read_state(path, &problem);
    if (!text)
        return fail_to_resume(err, FL_ERR_JOB, path, problem);
    fl_status status = is_same_file(path, saves_to) ? fl_iterator_restore_shared(iterator, text, err)
                                                    : fl_iterator_restore(iterator, text, err);
    free(text);
    return status == FL_OK ? FL_OK : fail_to_resume(err, status, path, err->message);
}

static fl_status fail_to_save(const char *path, fl_error *err)
{
    return fail(err, FL_ERR_IO, "cannot save the state as '%s': %s", path, strerror(errno));
}

/* Such as a pipe or /dev/stdout, which must be written to and not replaced. */
static bool is_special(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

/* The next content of a state's file. Whoever has locked it may read and replace that file. */
typedef struct successor {
    char target[PATH_MAX], path[PATH_MAX + 16];
    int fd;
} successor;

static bool is_still_named(const successor *next)
{
    struct stat opened, named;
    return fstat(next->fd, &opened) == 0 && lstat(next->path, &named) == 0 && opened.st_ino == named.st_ino;
}

static bool open_successor(const char *path, successor *next)
{
    struct stat info;
    if (!realpath(path, next->target))
        snprintf(next->target, sizeof next->target, "%s", path);
    errno = *path ? EISDIR : ENOENT;
    if (!*path || (stat(next->target, &info) == 0 && S_ISDIR(info.st_mode)))
        return false;
    const char *name = basename(next->target);
    snprintf(next->path, sizeof next->path, "%.*s.%s.saving", (int)(name - next->target), next->target, name);
    /* The rank that held the lock has renamed or removed the file. A file system without locks goes ahead. */
    while ((next->fd = open(next->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) >= 0) {
        TEMP_FAILURE_RETRY(lockf(next->fd, F_LOCK, 0));
        if (is_still_named(next))
            return true;
        close(next->fd);
    }
    return false;
}

static void discard(successor *next)
{
    unlink(next->path);
    close(next->fd);
}

fl_status check_state_file(const char *path, fl_error *err)
{
    successor next;
    if (is_special(path))
        return FL_OK;
    if (!open_successor(path, &next))
        return fail_to_save(path, err);
    discard(&next);
    return FL_OK;
}

static fl_status save_to_special(const fl_iterator *iterator, const char *path, fl_error *err)
{
    char *state;
    fl_status status = fl_iterator_save(iterator, &state, err);
    FILE *file = status == FL_OK ? fopen(path, "we") : NULL;
    if (status == FL_OK && (!file || ((fprintf(file, "%s\n", state) < 0) | (fclose(file) != 0))))
        status = fail_to_save(path, err);
    free(state);
    return status;
}

fl_status save_to_file(const fl_iterator *iterator, const char *path, bool in_step, fl_error *err)
{
    successor next;
    if (is_special(path))
        return save_to_special(iterator, path, err);
    if (!open_successor(path, &next))
        return fail_to_save(path, err);
    const char *problem;
    char *earlier = read_state(next.target, &problem), *state;
    fl_status status = fl_iterator_save_into(iterator, earlier ? earlier : "", in_step, &state, err);
    if (status == FL_OK && (ftruncate(next.fd, 0) != 0 || dprintf(next.fd, "%s\n", state) < 0 ||
                            fsync(next.fd) != 0 || rename(next.path, next.target) != 0))
        status = fail_to_save(path, err);
    if (status == FL_OK)
        close(next.fd);
    else
        discard(&next);
    free(earlier);
    free(state);
    return status;
}
