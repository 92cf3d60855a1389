#include "readers/records/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/threads.h"
#include "formats/companions.h"
#include "formats/tfrecord.h"
#include "model/snapshot.h"
#include "readers/records/gaps.h"
#include "readers/unfinished.h"
#include "storage/glob.h"

#define NOT_REGULAR (-1)

/* What a thread found out about one file; only the caller's thread may use the arena. */
typedef struct finding {
    char *real_path;
    int error;
} finding;

typedef struct inspection {
    fl_record_file *files;
    finding *findings;
    const fl_environment *environment;
} inspection;

static int inspect_file(fl_record_file *file, char **real_path)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return NOT_REGULAR;
    file->stamp = fl_stamp_of(&status);
    *real_path = realpath(file->path, NULL);
    int fd = *real_path ? fl_open_to_read(AT_FDCWD, *real_path) : -1;
    if (fd < 0)
        return errno;
    uint8_t start[FL_FRAME_HEADER];
    size_t got;
    int error = fl_read_at(fd, start, sizeof start, 0, &got);
    close(fd);
    file->compression = fl_tfrecord_compression(start, got);
    return error;
}

static void inspect(void *argument, int64_t index)
{
    inspection *all = argument;
    finding *found = &all->findings[index];
    found->error =
        all->environment->cancelled ? ECANCELED : inspect_file(&all->files[index], &found->real_path);
}

static fl_status accept_file(fl_record_file *file, const finding *found, fl_arena *arena, fl_error *err)
{
    if (found->error == ECANCELED)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (found->error == NOT_REGULAR)
        return fl_fail(err, FL_ERR_IO, "'%s' is a pipe, socket or device; save its records to a file",
                       file->path);
    if (found->error != 0 || !found->real_path)
        return fl_fail(err, FL_ERR_IO, "cannot read '%s': %s", file->path, fl_strerror(found->error));
    file->real_path = fl_arena_text(arena, found->real_path, strlen(found->real_path));
    return file->real_path ? FL_OK : fl_fail_memory(err);
}

static fl_status inspect_all(fl_record_files *list, fl_environment *environment, fl_error *err)
{
    inspection all = { list->files, calloc((size_t)list->count, sizeof(finding)), environment };
    if (!all.findings)
        return fl_fail_memory(err);
    fl_parallel_for(environment->workers, list->count, inspect, &all);
    fl_status status = FL_OK;
    int64_t newest = 0;
    for (int i = 0; i < list->count; i++) {
        fl_record_file *file = &list->files[i];
        if (status == FL_OK)
            status = accept_file(file, &all.findings[i], &environment->arena, err);
        free(all.findings[i].real_path);
        newest = FL_MAX(newest, file->stamp.changed_ns);
        if (file->compression != FL_UNCOMPRESSED)
            list->compressed_bytes += (uint64_t)file->stamp.size;
    }
    free(all.findings);
    fl_stamp_settle(newest);
    return status;
}

static const char *join_absolute(fl_texts patterns, fl_arena *arena)
{
    /* A message has no room for more. */
    const size_t longest = sizeof(fl_error);
    char directory[PATH_MAX];
    bool has_directory = getcwd(directory, sizeof directory);
    const char *joined = "";
    for (int i = 0; joined && i < patterns.count && strlen(joined) < longest; i++) {
        bool is_relative = has_directory && patterns.values[i][0] != '/';
        joined = fl_arena_printf(arena, "%s%s%s%s%s", joined, i ? ", " : "", is_relative ? directory : "",
                                 is_relative ? "/" : "", patterns.values[i]);
    }
    return joined;
}

/* A wildcard that matches written shards may match their schema too. */
static void drop_companions(fl_matches *files)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (fl_companion_stem_length(files->items[i].path) == 0)
            files->items[kept++] = files->items[i];
    if (kept > 0)
        files->count = kept;
}

/* An output beside these files may not have a single shard yet. */
static fl_status check_folders(const fl_matches *files, fl_error *err)
{
    fl_status status = FL_OK;
    char last[PATH_MAX] = "", folder[PATH_MAX];
    for (const fl_match *match = files->items; match < files->items + files->count && status == FL_OK;
         match++) {
        int length = (int)(basename(match->path) - match->path);
        snprintf(folder, sizeof folder, "%.*s%s", length, match->path, length ? "" : "./");
        bool is_new =
            match == files->items || match->pattern != match[-1].pattern || strcmp(folder, last) != 0;
        if (is_new && fl_has_wildcard(basename(match->pattern)))
            status = fl_check_finished_shards(folder, basename(match->pattern), err);
        snprintf(last, sizeof last, "%s", folder);
    }
    return status;
}

static fl_status match_files(void *listing, const void *request, fl_environment *environment, fl_error *err)
{
    const fl_texts *patterns = request;
    fl_matches *files = listing;
    fl_status status = FL_OK;
    for (int i = 0; i < patterns->count && status == FL_OK; i++)
        status = fl_glob(patterns->values[i], environment, files, err);
    if (status != FL_OK)
        return status;
    drop_companions(files);
    if (files->count == 0 || files->count > INT_MAX)
        return fl_fail(err, FL_ERR_JOB, "'files' must name between 1 and %d files", INT_MAX);
    status = check_folders(files, err);
    if (status == FL_OK)
        status = fl_check_gaps(files->items, files->count, err);
    fl_matches_sort(files);
    return status;
}

static fl_status check_finished(const fl_record_files *list, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0; i < list->count && status == FL_OK; i++) {
        const char *path = list->files[i].real_path;
        size_t stem = fl_shard_stem_length(path);
        if (stem > 0 && (i == 0 || !fl_is_same_stem(list->files[i - 1].real_path, path)))
            status = fl_check_finished_file(path, err);
    }
    return status;
}

fl_status fl_record_files_list(fl_texts patterns, fl_environment *environment, fl_record_files *out,
                               fl_error *err)
{
    const fl_matches *matched;
    fl_status status = fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof *matched, match_files,
                                        &patterns, (const void **)&matched, &(bool){ false }, err);
    if (status != FL_OK)
        return status;
    *out = (fl_record_files){
        .count = (int)matched->count,
        .files = fl_arena_new(&environment->arena, matched->count, sizeof(fl_record_file)),
        .patterns = join_absolute(patterns, &environment->arena),
    };
    if (!out->files || !out->patterns)
        return fl_fail_memory(err);
    for (int i = 0; i < out->count; i++)
        out->files[i] = (fl_record_file){ .path = matched->items[i].path, .number = i };
    status = inspect_all(out, environment, err);
    return status == FL_OK ? check_finished(out, err) : status;
}

bool fl_record_file_changed(const fl_record_file *file, int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || !fl_stamp_equal(fl_stamp_of(&status), file->stamp);
}
