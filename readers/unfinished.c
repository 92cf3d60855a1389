#include "readers/unfinished.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "formats/companions.h"

#define MARK_NAME FL_FOLDER_LEDGER_NAME FL_UNFINISHED_SUFFIX

static fl_status refuse(const char *mark, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "the output in '%.*s' has not been finished, so it lacks rows; wait for the job that "
                   "writes it, or run that again on all its ranks. To read what is there, remove '%s'",
                   (int)(basename(mark) - mark), mark, mark);
}

/* With no pattern, whether it is the mark of a whole tree. One that cannot be read covers everything. */
static fl_status check_mark(const char *mark, const char *pattern, bool is_literal, fl_error *err)
{
    if (access(mark, F_OK) != 0)
        return FL_OK;
    fl_arena arena = { 0 };
    const fl_value *files = fl_companion_load(mark, "files", &arena);
    bool covers = !files || files->count == 0;
    for (const fl_value *file = files && pattern ? files->first : NULL; file; file = file->next)
        covers |= file->text &&
                  (is_literal ? strcmp(pattern, file->text) : fnmatch(pattern, file->text, FNM_PERIOD)) == 0;
    fl_arena_free(&arena);
    return covers ? refuse(mark, err) : FL_OK;
}

static fl_status check_folder(const char *folder, size_t length, fl_error *err)
{
    char mark[PATH_MAX + sizeof MARK_NAME];
    snprintf(mark, sizeof mark, "%.*s/" MARK_NAME, (int)length, folder);
    return check_mark(mark, NULL, false, err);
}

fl_status fl_check_finished_folder(const char *folder, fl_error *err)
{
    return check_folder(folder, strlen(folder), err);
}

fl_status fl_check_finished_tree(const char *folder, fl_error *err)
{
    const char *slash = strrchr(folder, '/');
    fl_status status = fl_check_finished_folder(folder, err);
    return status == FL_OK ? check_folder(folder, slash ? (size_t)(slash - folder) : 0, err) : status;
}

fl_status fl_check_finished_file(const char *path, fl_error *err)
{
    char mark[PATH_MAX + sizeof MARK_NAME + 1];
    const char *name = basename(path);
    int folder = (int)(name - path), stem = (int)fl_shard_stem_length(name);
    snprintf(mark, sizeof mark, "%.*s%s%.*s" MARK_NAME, folder, path, stem ? "." : "", stem, name);
    return check_mark(mark, stem ? "*" : name, !stem, err);
}

fl_status fl_check_finished_shards(const char *folder, const char *pattern, fl_error *err)
{
    DIR *entries = opendir(folder);
    fl_status status = FL_OK;
    for (const struct dirent *entry; entries && status == FL_OK && (entry = readdir(entries));) {
        char mark[PATH_MAX + sizeof entry->d_name];
        if (fnmatch(".?*" MARK_NAME, entry->d_name, 0) != 0)
            continue;
        snprintf(mark, sizeof mark, "%s%s", folder, entry->d_name);
        status = check_mark(mark, pattern, false, err);
    }
    if (entries)
        closedir(entries);
    return status;
}
