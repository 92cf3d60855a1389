/* The files of `feedline run --resume` and `--save-state`. */
#include "cli/run/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/url.h"
#include "cli/output_file.h"

enum {
    MOST_STATE_BYTES = 1 << 24
};

/* `*text` is to be released with free(), and is NULL on failure. */
static fl_status read_state(const char *path, char **text, fl_error *err)
{
    size_t size;
    int number = fl_read_file(path, MOST_STATE_BYTES, text, &size);
    if (number == 0 && size < MOST_STATE_BYTES && strlen(*text) == size)
        return FL_OK;
    free(*text);
    *text = NULL;
    return fl_fail(err, number == ENOMEM ? FL_ERR_NO_MEMORY : FL_ERR_JOB, "%s",
                   number ? strerror(number) : "this is not a state that feedline saved");
}

fl_status restore_from_file(fl_iterator *iterator, const char *path, const char *saves_to, fl_error *err)
{
    char *text;
    fl_status status = fl_is_url(path) ? fl_load_file(path, MOST_STATE_BYTES, &text, &(size_t){ 0 }, err)
                                       : read_state(path, &text, err);
    if (status == FL_OK)
        status =
            (is_same_file(path, saves_to) && !fl_is_url(path) ? fl_iterator_restore_shared
                                                              : fl_iterator_restore)(iterator, text, err);
    free(text);
    if (status != FL_OK)
        fl_error_prefix(err, "cannot resume from '%s'", path);
    return status;
}

static fl_status fail_to_save(const char *path, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO, "cannot save the state as '%s': %s", path, strerror(errno));
}

/* Such as a pipe or /dev/stdout, which must be written to and not replaced; or a URL, which has no locks. */
static bool is_special(const char *path)
{
    struct stat info;
    return fl_is_url(path) || (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode));
}

/* The temporary file that is renamed over a state's. Its lock keeps other ranks from saving meanwhile. */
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
    /* Again if the rank that held the lock has renamed or removed the file. Without locks it goes ahead. */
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

/* A wrong bucket or key should not wait for the run's end to be found. */
static fl_status check_store(const char *url, fl_error *err)
{
    char *text;
    fl_status status = fl_load_file(url, 0, &text, &(size_t){ 0 }, err);
    free(text);
    return status == FL_ERR_DATA ? FL_OK : status;
}

fl_status check_state_file(const char *path, fl_error *err)
{
    successor next;
    if (fl_is_url(path))
        return check_store(path, err);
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
    FILE *file = status == FL_OK ? open_output_file(path, "we") : NULL;
    bool is_written = file && fprintf(file, "%s\n", state) >= 0;
    if (status == FL_OK && (!file || fclose(file) != 0 || !is_written))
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
    char *earlier, *state = NULL;
    /* A file that is missing, or holds no state, is simply replaced. */
    fl_status status = read_state(next.target, &earlier, err);
    if (status != FL_ERR_NO_MEMORY)
        status = fl_iterator_save_into(iterator, earlier ? earlier : "", in_step, &state, err);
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
