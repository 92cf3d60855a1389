#include "storage/user_cache_sweep.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/numbers.h"

#define DEFAULT_LIMIT_MIB 4096
#define INTERVAL (60 * FL_SECOND)

/* All that is stored for one object: paths that differ only in their extensions. */
typedef struct entry {
    char *const *paths;
    size_t count;
    int64_t bytes, last_use;
} entry;

static size_t stem_length(const char *path)
{
    return (size_t)(strrchr(path, '.') + 1 - path);
}

/* Machines that share a home folder do not share their scratch disks, so each judges only its own files. */
static bool names_a_lost_file(const char *owner, const char *host)
{
    char *text;
    size_t length, host_length = strlen(host);
    if (fl_read_file(owner, HOST_NAME_MAX + 1 + PATH_MAX, &text, &length) != 0)
        return false;
    bool is_lost = strncmp(text, host, host_length) == 0 && strncmp(text + host_length, "\n/", 2) == 0 &&
                   access(text + host_length + 1, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    free(text);
    return is_lost;
}

/* False if its object is gone. */
static bool measure(entry *self, const char *host)
{
    for (size_t i = 0; i < self->count; i++) {
        const char *path = self->paths[i];
        bool is_owner = strcmp(path + stem_length(path), FL_OWNER_EXTENSION) == 0;
        struct stat status;
        if (is_owner && names_a_lost_file(path, host))
            return false;
        if (stat(path, &status) != 0)
            continue;
        self->bytes += status.st_blocks * 512;
        self->last_use = FL_MAX(self->last_use, fl_nanoseconds(status.st_mtim));
        if (!is_owner) /* Every sweep reads that one. */
            self->last_use = FL_MAX(self->last_use, fl_nanoseconds(status.st_atim));
    }
    return true;
}

static void remove_entry(const entry *self)
{
    for (size_t i = 0; i < self->count; i++)
        unlink(self->paths[i]);
}

static int latest_first(const void *a, const void *b)
{
    int64_t x = ((const entry *)a)->last_use, y = ((const entry *)b)->last_use;
    return (x < y) - (x > y);
}

static int64_t limit_in_bytes(void)
{
    const char *text = getenv("FEEDLINE_INDEX_LIMIT");
    char *end = "";
    long long mebibytes = text && *text ? strtoll(text, &end, 10) : -1;
    return (*end || mebibytes < 0 ? DEFAULT_LIMIT_MIB : FL_MIN(mebibytes, INT32_MAX)) * (INT64_C(1) << 20);
}

static void sweep(char *const *paths, size_t count, entry *entries)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strncmp(paths[first], paths[end], stem_length(paths[first])) == 0)
            end++;
        entries[kept] = (entry){ paths + first, end - first };
        if (measure(&entries[kept], host))
            kept++;
        else
            remove_entry(&entries[kept]);
    }
    qsort(entries, kept, sizeof *entries, latest_first);
    int64_t room = limit_in_bytes();
    for (size_t i = 0; i < kept; i++)
        if ((room -= entries[i].bytes) < 0)
            remove_entry(&entries[i]);
}

void fl_user_cache_sweep(const char *top)
{
    static _Atomic int64_t next_time;
    int64_t due = next_time, now = fl_now();
    if (now < due || !atomic_compare_exchange_strong(&next_time, &due, now + INTERVAL))
        return;
    /* The folder's name stays text, and only names that are a hash are feedline's. */
    char pattern[2 * PATH_MAX + 512], *end = pattern;
    for (const char *next = top; *next; *end++ = *next++)
        if (strchr("*?[\\", *next))
            *end++ = '\\';
    end = stpcpy(end, "/*/");
    for (int i = 0; i < 32; i++)
        end = stpcpy(end, "[0-9a-f]");
    stpcpy(end, ".*");
    glob_t found = { 0 };
    entry *entries = glob(pattern, 0, NULL, &found) == 0 ? calloc(found.gl_pathc, sizeof *entries) : NULL;
    if (entries)
        sweep(found.gl_pathv, found.gl_pathc, entries);
    free(entries);
    globfree(&found);
}
