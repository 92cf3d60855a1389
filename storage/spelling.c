#include "storage/spelling.h"

#include <limits.h>
#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "base/threads.h"

enum {
    FILES_PER_TASK = 512
};

typedef enum presence {
    ABSENT,
    UNCERTAIN, /* It could not be examined. If no other spelling exists, the reader reports why. */
    PRESENT
} presence;

/* Put `text` after the first `length` bytes of `room`, and look for that. */
static presence look_for(fl_path path, char *room, size_t length, const char *text)
{
    if (length + strlen(text) >= PATH_MAX)
        return ABSENT;
    memcpy(room + length, text, strlen(text) + 1);
    fl_object_info info;
    path.name = room;
    if (fl_stat(path, &info, &(fl_error){ 0 }) == FL_OK || info.is_link)
        return PRESENT;
    return info.kind == FL_OBJECT_MISSING ? ABSENT : UNCERTAIN;
}

/* Likewise with `part`, in a spelling that exists. */
static bool try_spellings(fl_path path, char *room, size_t length, const char *part)
{
    fl_name_room spelt;
    fl_spelling doubtful = FL_SPELLINGS;
    for (fl_spelling each = FL_AS_WRITTEN; each < FL_SPELLINGS; each++) {
        const char *text = fl_spell(part, each, &spelt);
        bool is_new = each == FL_AS_WRITTEN || strcmp(text, part) != 0;
        presence found = is_new ? look_for(path, room, length, text) : ABSENT;
        if (found == PRESENT)
            return true;
        doubtful = found == UNCERTAIN ? FL_MIN(doubtful, each) : doubtful;
    }
    if (doubtful < FL_SPELLINGS) {
        const char *text = fl_spell(part, doubtful, &spelt);
        memcpy(room + length, text, strlen(text) + 1);
    }
    return doubtful < FL_SPELLINGS;
}

const char *fl_stored_spelling(fl_path path, char *room)
{
    if (fl_is_ascii(path.name) || strlen(path.name) >= PATH_MAX)
        return path.name;
    bool is_found = try_spellings(path, room, 0, path.name);
    /* Folders that were made here may hold files that came from a Mac. */
    size_t length = 0;
    for (const char *rest = path.name; !is_found && *rest;) {
        char part[PATH_MAX];
        size_t slashes = strspn(rest, "/"), size = slashes + strcspn(rest + slashes, "/");
        *(char *)mempcpy(part, rest, size) = '\0';
        rest += size;
        if (length + size >= PATH_MAX)
            return path.name;
        if (fl_is_ascii(part) || !try_spellings(path, room, length, part))
            memcpy(room + length, part, size + 1);
        length = strlen(room);
    }
    return strcmp(room, path.name) == 0 ? path.name : room;
}

typedef struct respelling {
    fl_listed_file *files;
    int64_t count;
    const fl_root *root;
    fl_environment *environment;
    pthread_mutex_t arena_lock;
    bool has_changed;
} respelling;

static fl_status respell_some(void *argument, int64_t task, fl_error *err)
{
    respelling *all = argument;
    fl_listed_file *end = all->files + FL_MIN((task + 1) * FILES_PER_TASK, all->count);
    for (fl_listed_file *file = all->files + task * FILES_PER_TASK; file < end; file++) {
        char room[PATH_MAX];
        if (!fl_stamp_equal(file->stamp, (fl_stamp){ 0 }) ||
            fl_stored_spelling((fl_path){ all->environment, file->path, all->root }, room) != room)
            continue;
        pthread_mutex_lock(&all->arena_lock);
        file->path = fl_arena_text(&all->environment->arena, room, strlen(room));
        all->has_changed = true;
        pthread_mutex_unlock(&all->arena_lock);
        if (!file->path)
            return fl_fail_memory(err);
    }
    return all->environment->cancelled ? fl_fail(err, FL_ERR_CANCELLED, "cancelled") : FL_OK;
}

fl_status fl_listed_files_find(fl_listed_file *files, int64_t count, const fl_root *root,
                               fl_environment *environment, fl_error *err)
{
    respelling all = { files, count, root, environment, PTHREAD_MUTEX_INITIALIZER };
    fl_status status = fl_listed_files_stamp(files, count, root, environment, err);
    bool may_help = false;
    for (int64_t i = 0; status == FL_OK && !may_help && i < count; i++)
        may_help = fl_stamp_equal(files[i].stamp, (fl_stamp){ 0 }) && !fl_is_ascii(files[i].path);
    if (may_help)
        status = fl_parallel_try(environment->workers, fl_divide_up(count, FILES_PER_TASK), respell_some,
                                 &all, err);
    return status == FL_OK && all.has_changed ? fl_listed_files_stamp(files, count, root, environment, err)
                                              : status;
}
