#include "readers/mindrecord/sets.h"

#include <fnmatch.h>

#include "base/threads.h"
#include "readers/mindrecord/file.h"
#include "storage/read_ahead.h"

/* It gives no files for one that is damaged, which reading it reports. */
static fl_status find_set(const char *path, fl_environment *environment, fl_arena *arena, fl_matches *set,
                          fl_error *err)
{
    fl_arena scratch = { 0 };
    fl_mind_header header;
    *set = (fl_matches){ 0 };
    fl_status status = fl_mind_header_load((fl_path){ environment, path }, &scratch, &header, err);
    if (status == FL_OK)
        status = fl_mind_add_set(path, &header, arena, set, err);
    else
        status = status == FL_ERR_DATA ? FL_OK : fl_cannot("read", path, status, err);
    fl_arena_free(&scratch);
    return status;
}

/* Members are in order, and so is whatever is looked for, so `from` only advances. */
static bool has_member(const fl_matches *set, size_t *from, const char *path)
{
    for (size_t i = *from; i < set->count; i++) {
        if (strcmp(set->items[i].path, path) == 0) {
            *from = i + 1;
            return true;
        }
    }
    return false;
}

typedef struct member_check {
    const fl_matches *set;
    const char *pattern, *named;
    fl_environment *environment;
} member_check;

static fl_status check_member(void *argument, int64_t number, fl_error *err)
{
    const member_check *check = argument;
    const char *path = check->set->items[number].path;
    if (fnmatch(check->pattern, basename(path), 0) != 0)
        return FL_OK;
    fl_object_info info;
    fl_status status = fl_stat_optional((fl_path){ check->environment, path }, &info, err);
    if (status != FL_OK || info.kind != FL_OBJECT_MISSING)
        return status;
    return fl_fail(err, FL_ERR_IO,
                   "'%s' is missing, one of the %zu files that were written with '%s'; finish writing or "
                   "copying the files, or list those that are to be read",
                   path, check->set->count, check->named);
}

/* Those that `pattern` would match must be there. */
static fl_status check_members(const fl_matches *set, const char *pattern, const char *named,
                               fl_environment *environment, fl_error *err)
{
    return fl_parallel_try(fl_is_url(named) ? FL_REMOTE_THREADS : 1, set->count > 1 ? (int64_t)set->count : 0,
                           check_member, &(member_check){ set, pattern, named, environment }, err);
}

/* A file that was renamed tells nothing of the others. */
static fl_status check_patterns(const fl_matches *files, fl_environment *environment, fl_error *err)
{
    fl_arena scratch = { 0 };
    fl_matches set = { 0 };
    fl_status status = FL_OK;
    for (size_t i = 0, next = 0; i < files->count && status == FL_OK; i++) {
        const fl_match *file = &files->items[i];
        if (!fl_has_wildcard(basename(file->pattern)) || has_member(&set, &next, file->path))
            continue;
        fl_arena_reset(&scratch);
        next = 0;
        status = find_set(file->path, environment, &scratch, &set, err);
        if (status == FL_OK)
            status = check_members(&set, basename(file->pattern), file->path, environment, err);
        else if (status == FL_ERR_JOB)
            status = FL_OK;
    }
    fl_arena_free(&scratch);
    return status;
}

static bool is_index(const char *path)
{
    return fnmatch("*" FL_MIND_INDEX_SUFFIX, path, 0) == 0;
}

fl_status fl_mind_arrange(fl_texts patterns, bool whole_set, fl_matches *files, fl_environment *environment,
                          fl_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!is_index(files->items[i].path))
            files->items[kept++] = files->items[i];
    files->count = kept > 0 ? kept : files->count;
    for (size_t first = 0, end = 0; first < files->count; first = end) {
        while (end < files->count && files->items[end].pattern == files->items[first].pattern)
            end++;
        fl_matches_sort(&(fl_matches){ files->items + first, end - first });
    }
    const char *first = files->items[0].path;
    if (!whole_set || files->count > 1 || strcmp(basename(first), basename(patterns.values[0])) != 0)
        return check_patterns(files, environment, err);
    fl_matches set;
    fl_status status = find_set(first, environment, &environment->arena, &set, err);
    if (status == FL_OK && set.count > 0)
        *files = set;
    return status == FL_OK ? check_members(&set, "*", first, environment, err) : status;
}

/* An encrypted file has only its name to go by. */
static fl_claim claim(fl_detection *detection, fl_match *file)
{
    const size_t size = FL_MIND_LENGTH_BYTES + 2;
    const uint8_t *start = fl_detection_peek(detection, file, size);
    /* A safetensors file begins alike. */
    if (start && fl_mind_text_length(start, size) > 0 &&
        memmem(start, detection->read_size, "\"header_size\"", strlen("\"header_size\"")))
        return FL_CLAIM_BY_CONTENT;
    return fl_is_named(detection, file->path, "*.mindrecord*([0-9_-])") ? FL_CLAIM_BY_NAME : FL_CLAIM_NONE;
}

/* As "train.mindrecord{00..15}", which notices a missing file. NULL if no such pattern stands for just these.
 */
static const char *pattern_of(fl_detection *detection, const fl_matches *set)
{
    const char *first = set->items[0].path;
    int width = fl_mind_number_width((int)set->count), length = (int)strlen(first) - width;
    bool is_numbered = length > 0 && !strpbrk(first, "*?[{\\");
    for (size_t i = 0; i < set->count && is_numbered; i++)
        is_numbered = strncmp(set->items[i].path, first, (size_t)length) == 0 &&
                      strcmp(set->items[i].path + length, fl_phrase_of("%0*zu", width, i).text) == 0;
    return is_numbered
               ? fl_detection_text(detection, "%.*s{%0*d..%zu}", length, first, width, 0, set->count - 1)
               : NULL;
}

/* One file stands for its set, as in a job. In a folder, each set must be whole. */
static fl_matches name_sets(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    fl_matches found = detection->files, names = { 0 }, set = { 0 };
    bool has_sets = false;
    for (size_t i = 0, next = 0; (detection->is_whole || found.count == 1) && i < found.count; i++) {
        const char *path = found.items[i].path;
        if (has_member(&set, &next, path))
            continue;
        fl_error cause;
        next = 0;
        fl_status status = find_set(path, &detection->environment, arena, &set, &cause);
        if (status == FL_OK)
            status = check_members(&set, "*", path, &detection->environment, &cause);
        if (status != FL_OK && status != FL_ERR_JOB)
            fl_detection_fail(detection, status, "%s", cause.message);
        if (found.count == 1 && set.count > 1)
            detection->files = set;
        size_t own = 0;
        bool is_own = found.count == 1 || has_member(&set, &own, path);
        /* Those before it are damaged, and have been named singly. */
        const char *pattern = set.count > 1 && is_own && own <= 1 ? pattern_of(detection, &set) : NULL;
        has_sets |= pattern != NULL;
        set.count = pattern ? set.count : 0;
        fl_matches_add(&names, (fl_match){ pattern ? pattern : path }, arena);
    }
    return has_sets ? names : (fl_matches){ 0 };
}

const fl_detector fl_mind_detector = { claim, .noun = "a MindRecord file", .name_sets = name_sets };
