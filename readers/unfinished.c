#include "readers/unfinished.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "readers/companions.h"
#include "storage/access.h"

#define MARK_NAME FL_FOLDER_LEDGER_NAME FL_UNFINISHED_SUFFIX

static fl_status refuse(const char *mark, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "the output in '%.*s' has not been finished, so it lacks rows; wait for the job that "
                   "writes it, or run that again on all its ranks. To read what is there, remove '%s'",
                   (int)(basename(mark) - mark), mark, mark);
}

/* With no pattern, whether it is the mark of a whole tree. A damaged one covers everything. */
static fl_status check_mark(const char *mark, const char *pattern, bool is_literal,
                            fl_environment *environment, fl_error *err)
{
    fl_object_info info;
    fl_status status = fl_stat_optional((fl_path){ environment, mark }, &info, err);
    if (info.kind <= FL_OBJECT_MISSING)
        return status;
    fl_arena arena = { 0 };
    const fl_value *files;
    status = fl_companion_load(mark, "files", &arena, &files, err);
    bool covers = !files || files->count == 0;
    for (const fl_value *file = files && pattern ? files->first : NULL; file; file = file->next)
        covers |= file->text &&
                  (is_literal ? strcmp(pattern, file->text) : fnmatch(pattern, file->text, FNM_PERIOD)) == 0;
    fl_arena_free(&arena);
    return status == FL_OK && covers ? refuse(mark, err) : status;
}

static fl_status check_folder(const char *folder, size_t length, fl_environment *environment, fl_error *err)
{
    char mark[PATH_MAX + sizeof MARK_NAME];
    snprintf(mark, sizeof mark, "%.*s/" MARK_NAME, (int)length, folder);
    return check_mark(mark, NULL, false, environment, err);
}

fl_status fl_check_finished_folder(const char *folder, fl_environment *environment, fl_error *err)
{
    return check_folder(folder, strlen(folder), environment, err);
}

fl_status fl_check_finished_tree(const char *folder, fl_environment *environment, fl_error *err)
{
    size_t parent = fl_parent_length(folder);
    fl_status status = fl_check_finished_folder(folder, environment, err);
    return status == FL_OK && parent > 0 ? check_folder(folder, parent - 1, environment, err) : status;
}

fl_status fl_check_finished_file(const char *path, fl_environment *environment, fl_error *err)
{
    char mark[PATH_MAX + sizeof MARK_NAME + 1];
    const char *name = basename(path);
    int folder = (int)(name - path), stem = (int)fl_shard_stem_length(name);
    snprintf(mark, sizeof mark, "%.*s%s%.*s" MARK_NAME, folder, path, stem ? "." : "", stem, name);
    return check_mark(mark, stem ? "*" : name, !stem, environment, err);
}

fl_status fl_check_finished_stem(const char *stem, const char *name, fl_environment *environment,
                                 fl_error *err)
{
    char mark[PATH_MAX + sizeof MARK_NAME + 1];
    snprintf(mark, sizeof mark, "%.*s.%s" MARK_NAME, (int)(basename(stem) - stem), stem, basename(stem));
    return check_mark(mark, name, true, environment, err);
}

fl_status fl_check_finished_shards(const char *folder, const char *pattern, fl_environment *environment,
                                   fl_error *err)
{
    fl_arena arena = { 0 };
    fl_folder_entry *entry;
    fl_status status = fl_list_folder((fl_path){ environment, folder }, &arena, &entry, err);
    status = fl_cannot("list", folder, status, err);
    for (; entry && status == FL_OK; entry = entry->next) {
        char mark[2 * PATH_MAX];
        if (fnmatch(".?*" MARK_NAME, entry->name, 0) != 0)
            continue;
        snprintf(mark, sizeof mark, "%s%s", folder, entry->name);
        status = check_mark(mark, pattern, false, environment, err);
    }
    fl_arena_free(&arena);
    return status;
}
