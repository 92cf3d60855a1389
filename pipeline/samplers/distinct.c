#include "pipeline/samplers/distinct.h"

#include <limits.h>

typedef struct seen_rows {
    struct seen_rows *next;
    const fl_source *reader;
    fl_hash files;
    bool *is_seen; /* Shared by the readers of the same files. */
} seen_rows;

static fl_status add_reader(seen_rows **list, fl_source *reader, fl_arena *arena, fl_error *err)
{
    int64_t rows;
    seen_rows *added = fl_arena_new(arena, 1, sizeof *added);
    fl_status status = added ? fl_source_reach(reader, FL_ENDLESS, &rows, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    char name[PATH_MAX];
    *added = (seen_rows){ *list, reader };
    fl_source_name(reader, name, sizeof name);
    fl_hash_text(&added->files, name);
    fl_hash_number(&added->files, rows);
    fl_source_identity(reader, FL_IDENTITY_CONTENT, &added->files);
    for (const seen_rows *other = *list; other && !added->is_seen; other = other->next)
        added->is_seen = fl_hash_equal(other->files, added->files) ? other->is_seen : NULL;
    if (!added->is_seen)
        added->is_seen = fl_arena_new(arena, (size_t)rows, sizeof *added->is_seen);
    *list = added;
    return added->is_seen ? FL_OK : fl_fail_memory(err);
}

static fl_status see(seen_rows **list, fl_source *source, fl_place place, fl_arena *arena, fl_error *err)
{
    fl_source *reader = fl_source_resolve(source, &place);
    if (!reader)
        return fl_fail(
            err, FL_ERR_JOB,
            "its batches may hold a row twice, and two parts would then share it; move it before the batch");
    const seen_rows *own = *list;
    while (own && own->reader != reader)
        own = own->next;
    fl_status status = own ? FL_OK : add_reader(list, reader, arena, err);
    if (status != FL_OK)
        return status;
    bool *is_seen = &(own ? own : *list)->is_seen[place.index];
    if (!*is_seen) {
        *is_seen = true;
        return FL_OK;
    }
    char row[sizeof(fl_error) / 2];
    fl_row_describe(&(fl_row){ .origin = reader, .index = place.index }, row, sizeof row);
    return fl_fail(err, FL_ERR_JOB,
                   "its input has a row more than once (%s), so two parts could share it; split before "
                   "whatever repeats rows, or split `by` a column",
                   row);
}

fl_status fl_check_distinct(fl_source *source, int64_t rows, fl_error *err)
{
    fl_arena arena = { 0 };
    seen_rows *list = NULL;
    fl_status status = FL_OK;
    for (int64_t i = 0; i < rows && status == FL_OK; i++)
        status = see(&list, source, (fl_place){ 0, i }, &arena, err);
    fl_arena_free(&arena);
    return status;
}
