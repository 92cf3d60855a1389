#include "cli/state_file.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

enum {
    MOST_STATE_BYTES = 1 << 16
};

static fl_status fail_to_resume(fl_error *err, fl_status status, const char *path, const char *cause)
{
    return fail(err, status, "cannot resume from '%s': %s", path, cause);
}

fl_status restore_from_file(fl_iterator *iterator, const char *path, fl_error *err)
{
    static char text[MOST_STATE_BYTES + 1];
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_to_resume(err, FL_ERR_JOB, path, strerror(errno));
    size_t size = fread(text, 1, MOST_STATE_BYTES, file);
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    text[size] = '\0';
    if (!problem && (size == MOST_STATE_BYTES || strlen(text) != size))
        problem = "this is not a state that feedline saved";
    if (problem)
        return fail_to_resume(err, FL_ERR_JOB, path, problem);
    fl_status status = fl_iterator_restore(iterator, text, err);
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

/* Opens a new file beside the one that `path` leads to, which it puts in `target`. */
static FILE *open_beside(const char *path, char target[PATH_MAX], char temporary[PATH_MAX + 8])
{
    struct stat info;
    if (!realpath(path, target))
        snprintf(target, PATH_MAX, "%s", path);
    errno = *path ? EISDIR : ENOENT;
    if (!*path || (stat(target, &info) == 0 && S_ISDIR(info.st_mode)))
        return NULL;
    snprintf(temporary, PATH_MAX + 8, "%s.XXXXXX", target);
    /* Only the name is wanted: mkstemp's own file would be private, whatever the umask. */
    int descriptor = mkstemp(temporary);
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    unlink(temporary);
    return fopen(temporary, "wxe");
}

fl_status check_state_file(const char *path, fl_error *err)
{
    char target[PATH_MAX], temporary[PATH_MAX + 8];
    if (is_special(path))
        return FL_OK;
    FILE *file = open_beside(path, target, temporary);
    if (!file)
        return fail_to_save(path, err);
    fclose(file);
    unlink(temporary);
    return FL_OK;
}

static bool write_state(const char *path, const char *state)
{
    char target[PATH_MAX], temporary[PATH_MAX + 8];
    bool replaces = !is_special(path);
    FILE *file = replaces ? open_beside(path, target, temporary) : fopen(path, "we");
    if (!file)
        return false;
    bool done =
        fprintf(file, "%s\n", state) > 0 && fflush(file) == 0 && (!replaces || fsync(fileno(file)) == 0);
    done = fclose(file) == 0 && done && (!replaces || rename(temporary, target) == 0);
    int number = errno;
    if (!done && replaces)
        unlink(temporary);
    errno = number;
    return done;
}

fl_status save_to_file(const fl_iterator *iterator, const char *path, fl_error *err)
{
    char *state;
    fl_status status = fl_iterator_save(iterator, &state, err);
    if (status == FL_OK && !write_state(path, state))
        status = fail_to_save(path, err);
    free(state);
    return status;
}
