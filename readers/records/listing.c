#include "readers/records/listing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "formats/companions.h"
#include "model/findings.h"
#include "model/snapshot.h"
#include "readers/records/gaps.h"
#include "readers/unfinished.h"
#include "storage/read_ahead.h"

static const char *join_absolute(fl_texts patterns, fl_arena *arena)
{
    /* A message has no room for more. */
    const size_t longest = sizeof(fl_error);
    const char *joined = "";
    for (int i = 0; joined && i < patterns.count && strlen(joined) < longest; i++)
        joined = fl_arena_printf(arena, "%s%s%s%s", joined, i ? ", " : "",
                                 fl_start_of(patterns.values[i], arena), patterns.values[i]);
    return joined;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, extension) == 0;
}

/* A wildcard that matches written shards may match their schema too, or the indexes of archives. */
static void drop_companions(fl_matches *files)
{
    bool has_archives = false;
    for (size_t i = 0; i < files->count; i++)
        has_archives |= has_extension(files->items[i].path, ".tar");
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (fl_companion_stem_length(files->items[i].path) == 0 &&
            !(has_archives && has_extension(files->items[i].path, FL_INDEX_EXTENSION)))
            files->items[kept++] = files->items[i];
    if (kept > 0)
        files->count = kept;
}

/* A wildcard may also be meant for an unfinished output that has written no shard yet. */
static fl_status check_folders(const fl_matches *files, fl_environment *environment, fl_error *err)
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
            status = fl_check_finished_shards(folder, basename(match->pattern), environment, err);
        snprintf(last, sizeof last, "%s", folder);
    }
    return status;
}

typedef struct listing_request {
    fl_texts patterns;
    fl_arranger arranger;
} listing_request;

static fl_status find_files(fl_matches *files, const listing_request *asked, fl_environment *environment,
                            fl_error *err)
{
    const fl_texts *patterns = &asked->patterns;
    fl_status status = FL_OK;
    for (int i = 0; i < patterns->count && status == FL_OK; i++)
        status = fl_glob(patterns->values[i], environment, files, err);
    if (status != FL_OK)
        return status;
    drop_companions(files);
    if (files->count == 0 || files->count > INT_MAX)
        return fl_fail(err, FL_ERR_JOB, "'files' must name between 1 and %d files", INT_MAX);
    status = check_folders(files, environment, err);
    if (status == FL_OK && asked->arranger.run)
        return asked->arranger.run(asked->arranger.settings, files, environment, err);
    if (status == FL_OK)
        status = fl_check_gaps(files->items, files->count, err);
    fl_matches_sort(files);
    return status;
}

/* Each path, with a zero after it. */
static size_t print_files(const void *subject, uint8_t *out)
{
    const fl_matches *files = subject;
    size_t at = 0;
    for (size_t i = 0; i < files->count; i++) {
        size_t size = strlen(files->items[i].path) + 1;
        if (out)
            memcpy(out + at, files->items[i].path, size);
        at += size;
    }
    return at;
}

/* The part of a listing that a snapshot keeps. Each plan looks at the files anew. */
static fl_status match_files(void *listing, const void *request, fl_environment *environment, fl_error *err)
{
    fl_matches *files = listing;
    const struct iovec given = fl_findings_take(environment, FL_FOUND_MATCHES);
    const char *paths = given.iov_base;
    bool is_given = given.iov_len > 0 && given.iov_len <= INT_MAX && paths[given.iov_len - 1] == '\0';
    for (size_t at = 0; is_given && at < given.iov_len; at += strlen(paths + at) + 1)
        if (!fl_matches_add(files, (fl_match){ paths + at }, &environment->arena))
            return fl_fail_memory(err);
    fl_status status = is_given ? FL_OK : find_files(files, request, environment, err);
    return status == FL_OK ? fl_findings_note(environment, FL_FOUND_MATCHES, print_files, files, err)
                           : status;
}

/* An output that is unfinished is refused on the way. */
static fl_status find_stems(const fl_record_files *list, fl_environment *environment, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    fl_status status = FL_OK;
    const char *stem = "";
    for (fl_record_file *file = list->files; file < list->files + list->count && status == FL_OK; file++) {
        const char *path = file->object->real_path;
        size_t length = fl_shard_stem_length(path);
        if (length > 0 && (length != strlen(stem) || strncmp(stem, path, length) != 0))
            status = (stem = fl_arena_text(arena, path, length))
                         ? fl_check_finished_file(path, environment, err)
                         : fl_fail_memory(err);
        file->stem = length > 0 ? stem : NULL;
    }
    return status;
}

fl_status fl_record_files_list(fl_texts patterns, fl_arranger arranger, fl_environment *environment,
                               fl_record_files *out, fl_error *err)
{
    const fl_matches *matched;
    fl_status status = fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof *matched, match_files,
                                        &(listing_request){ patterns, arranger }, (const void **)&matched,
                                        &(bool){ false }, err);
    if (status != FL_OK)
        return status;
    *out = (fl_record_files){
        .count = (int)matched->count,
        .files = fl_arena_new(&environment->arena, matched->count, sizeof(fl_record_file)),
        .patterns = join_absolute(patterns, &environment->arena),
    };
    fl_object *objects = fl_arena_new(&environment->arena, matched->count, sizeof *objects);
    if (!out->files || !out->patterns || !objects)
        return fl_fail_memory(err);
    for (int i = 0; i < out->count; i++) {
        objects[i].path = matched->items[i].path;
        out->files[i] = (fl_record_file){ &objects[i], .number = i };
    }
    status = fl_objects_find(objects, out->count, environment, err);
    if (status == FL_OK)
        status = fl_objects_keep_open(objects, out->count, environment->workers, environment, err);
    if (status == FL_OK)
        status = fl_read_ahead_join(environment, err);
    for (int i = 0; i < out->count && status == FL_OK; i++) {
        out->is_remote |= fl_object_is_remote(&objects[i]);
        fl_read_ahead_expect(environment, &objects[i]);
    }
    out->threads = out->is_remote ? FL_REMOTE_THREADS : environment->workers;
    return status == FL_OK ? find_stems(out, environment, err) : status;
}
