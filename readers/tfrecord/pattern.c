#include "readers/tfrecord/pattern.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"

typedef struct search {
    fl_environment *environment;
    fl_matches *matches;
    fl_error *err;
    const char *folder; /* The first that matched in place of a file. */
    char path[PATH_MAX];
} search;

static fl_status expand(search *s, size_t length, const char *pattern);

static fl_status add_match(search *s, size_t length)
{
    struct stat status;
    if (lstat(s->path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? FL_OK
                   : fl_fail(s->err, FL_ERR_IO, "cannot read '%s': %s", s->path, fl_strerror(errno));
    const char *path = fl_arena_text(&s->environment->arena, s->path, length);
    if (!path)
        return fl_fail_memory(s->err);
    if (S_ISDIR(status.st_mode) ||
        (S_ISLNK(status.st_mode) && stat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
        s->folder = s->folder ? s->folder : path;
        return FL_OK;
    }
    fl_matches *matches = s->matches;
    if (matches->count == matches->capacity) {
        size_t capacity = FL_MAX(2 * matches->capacity, 64);
        const char **paths = reallocarray(matches->paths, capacity, sizeof *paths);
        if (!paths)
            return fl_fail_memory(s->err);
        *matches = (fl_matches){ paths, matches->count, capacity };
    }
    matches->paths[matches->count++] = path;
    return FL_OK;
}

/* Put `name` after the first `length` bytes of the path. Gives the new length, or 0 if it does not fit. */
static size_t extend(search *s, size_t length, const char *name, size_t name_length)
{
    if (length + name_length >= sizeof s->path)
        return 0;
    *(char *)mempcpy(s->path + length, name, name_length) = '\0';
    return length + name_length;
}

/* Links are not followed here, so that one that leads back up cannot multiply the files. */
static bool is_real_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Go on with `rest` from each entry of the folder in the path that matches `name`. */
static fl_status expand_entries(search *s, size_t length, const char *name, bool folders_only,
                                const char *rest)
{
    s->path[length] = '\0';
    const char *folder = length ? s->path : ".";
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? FL_OK
                   : fl_fail(s->err, FL_ERR_IO, "cannot list '%s': %s", folder, fl_strerror(errno));
    fl_status status = FL_OK;
    for (int i = 0; i < count; i++) {
        const char *entry = entries[i]->d_name;
        bool is_match = status == FL_OK && strcmp(entry, ".") != 0 && strcmp(entry, "..") != 0 &&
                        fnmatch(name, entry, FNM_PERIOD) == 0;
        size_t extended = is_match ? extend(s, length, entry, strlen(entry)) : 0;
        if (extended && (!folders_only || is_real_folder(s->path)))
            status = expand(s, extended, rest);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* The first `length` bytes of the path have matched, and `pattern` is what remains. */
static fl_status expand(search *s, size_t length, const char *pattern)
{
    if (s->environment->cancelled)
        return fl_fail(s->err, FL_ERR_CANCELLED, "cancelled");
    if (!*pattern)
        return add_match(s, length);
    size_t slashes = strspn(pattern, "/"), name_length = strcspn(pattern + slashes, "/");
    const char *rest = pattern + slashes + name_length;
    size_t extended = extend(s, length, pattern, slashes + name_length);
    if (!extended || name_length > NAME_MAX)
        return FL_OK;
    length += slashes;
    char name[NAME_MAX + 1];
    memcpy(name, s->path + length, name_length + 1);
    struct stat literal;
    if (!strpbrk(name, "*?[") || lstat(s->path, &literal) == 0)
        return expand(s, extended, rest);
    if (strcmp(name, "**") != 0)
        return expand_entries(s, length, name, false, rest);

    const char *below = rest + strspn(rest, "/");
    fl_status status = expand(s, length, *below ? below : "*");
    const char *again = fl_arena_printf(&s->environment->arena, "/**%s", rest);
    if (!again)
        return fl_fail_memory(s->err);
    return status == FL_OK ? expand_entries(s, length, "*", true, again) : status;
}

fl_status fl_pattern_expand(const char *pattern, fl_environment *environment, fl_matches *matches,
                            fl_error *err)
{
    search s = { environment, matches, err };
    size_t before = matches->count;
    fl_status status = expand(&s, 0, pattern);
    if (status != FL_OK || matches->count > before)
        return status;
    if (s.folder)
        return fl_fail(err, FL_ERR_IO, "'%s' is a folder; name the files in it, as in '%s%s*'", s.folder,
                       s.folder, s.folder[strlen(s.folder) - 1] == '/' ? "" : "/");
    return fl_fail(err, FL_ERR_IO, "no file matches '%s'; check the path%s", pattern,
                   *pattern == '/' ? "" : ", which starts at the current directory");
}
