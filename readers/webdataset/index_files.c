#include "readers/webdataset/index_files.h"

#include "formats/companions.h"
#include "formats/tar_index.h"
#include "formats/tar_samples.h"
#include "readers/webdataset/archive.h"
#include "storage/folder_memo.h"

#define LONGEST_INDEX ((size_t)1 << 30)
#define HEADER_BYTES (UINT64_C(4) << 10)

/* By the name that the job gives, since a hub's cache links each file to a blob with no name. */
static fl_status find(const fl_object *archive, fl_environment *environment, const char *start,
                      fl_arena *arena, const char **out, fl_error *err)
{
    const char *path = archive->path, *dot = strrchr(basename(path), '.');
    const int lengths[] = { dot ? (int)(dot - path) : 0, (int)strlen(path) };
    fl_status status = FL_OK;
    *out = NULL;
    for (size_t i = !dot; i < FL_COUNT_OF(lengths) && !*out && status == FL_OK; i++) {
        const char *name = fl_arena_printf(arena, "%s%.*s" FL_INDEX_EXTENSION,
                                           fl_is_absolute(path) ? "" : start, lengths[i], path);
        fl_object_info info = { 0 };
        if (!name)
            return fl_fail_memory(err);
        status = fl_stat_as_listed((fl_path){ environment, name }, &info, err);
        status = info.kind == FL_OBJECT_MISSING ? FL_OK : fl_cannot("read", name, status, err);
        *out = info.kind == FL_OBJECT_FILE ? name : NULL;
    }
    return status;
}

static bool has_sample(fl_tar_input input, const fl_tar_index *index, size_t number)
{
    const uint64_t *bounds = index->bounds + number;
    fl_sample_extent found = fl_sample_measure(input, bounds[0], &(fl_phrase){ 0 });
    if (number == index->count)
        return found.end == 0 && found.after == FL_TAR_CLOSED;
    if (found.end == 0 || found.end > bounds[1])
        return false;
    if (number + 1 == index->count)
        return found.after == FL_TAR_CLOSED;
    return found.after == FL_TAR_MEMBER && found.next_data > bounds[1] && found.next_data <= bounds[2];
}

/* The headers of a remote sample mostly lie at its two ends, which are so fetched together. */
static void fetch_ends(const fl_tar_index *index, size_t number, fl_object_user *user,
                       const fl_record_file *file)
{
    for (size_t i = number; i <= FL_MIN(number + 1, index->count); i++)
        fl_read_ahead_fetch(user->environment, file->object,
                            index->bounds[i] - FL_MIN(index->bounds[i], HEADER_BYTES), 2 * HEADER_BYTES);
}

/* Each row checks its own sample. This is against samples that no row would stand for, and saves bad rows. */
static fl_status check(const fl_tar_index *index, fl_object_user *user, const fl_record_file *file,
                       fl_arena *arena, fl_error *err)
{
    fl_archive *archive = fl_archive_open(file, user, arena);
    if (!archive)
        return fl_fail_memory(err);
    fl_tar_input input = fl_archive_input(archive);
    fetch_ends(index, index->count / 2, user, file);
    fetch_ends(index, index->count - (index->count > 0), user, file);
    bool matches = has_sample(input, index, index->count / 2) &&
                   (index->count <= 2 || has_sample(input, index, index->count - 1));
    for (size_t i = 0; i < index->count; i++)
        matches &= index->bounds[i + 1] - index->bounds[i] <= FL_LONGEST_RECORD;
    if (archive->input.status != FL_OK)
        return fl_fail_with(err, archive->input.status, &archive->input.cause);
    return matches ? FL_OK : fl_fail(err, FL_ERR_DATA, "the archive's samples are not where it says");
}

/* The same chunks as a walk would find, so that the index changes no order. */
static fl_status add_chunks(const fl_tar_index *index, fl_chunk_list *list, fl_error *err)
{
    uint32_t starts[FL_CHUNK_BYTES / FL_TAR_BLOCK + 1] = { 0 };
    for (size_t first = 0, count; first < index->count; first += count) {
        for (count = 0; first + count < index->count && starts[count] < FL_CHUNK_BYTES; count++)
            starts[count + 1] = (uint32_t)(index->bounds[first + count + 1] - index->bounds[first]);
        if (!fl_chunk_list_add(list, (uint32_t)count, starts[count], starts)) {
            fl_chunk_list_clear(list);
            return fl_fail_memory(err);
        }
    }
    list->is_complete = true;
    return FL_OK;
}

static fl_status load(const char *path, fl_object_user *user, fl_chunk_list *list, fl_arena *arena,
                      fl_error *err)
{
    char *text;
    size_t length;
    fl_tar_index index;
    fl_status status =
        fl_load_text((fl_path){ user->environment, path }, LONGEST_INDEX, arena, &text, &length, err);
    if (status == FL_OK)
        status =
            fl_tar_index_parse(text, length, (uint64_t)list->file->object->stamp.size, arena, &index, err);
    /* Other bounds than a walk's would give other blocks, and so another order. */
    if (status == FL_OK && !index.has_ends)
        return FL_OK;
    if (status == FL_OK)
        status = check(&index, user, list->file, arena, err);
    if (status == FL_OK)
        status = add_chunks(&index, list, err);
    if (status != FL_OK)
        fl_error_prefix(err, status == FL_ERR_DATA ? "ignored the index '%s'" : "cannot use '%s'", path);
    return status;
}

fl_status fl_index_file_load(const char *start, fl_object_user *user, fl_chunk_list *list, fl_error *err)
{
    fl_arena arena = { 0 };
    const char *path;
    fl_status status = find(list->file->object, user->environment, start, &arena, &path, err);
    if (status == FL_OK && path)
        status = load(path, user, list, &arena, err);
    fl_arena_free(&arena);
    return status;
}
