#include "readers/mindrecord/file.h"

#include <limits.h>

#include "base/numbers.h"
#include "readers/companions.h"

/* Most headers come in one read. */
#define FIRST_READ (16 << 10)

static fl_status refuse_stranger(fl_path path, fl_file file, const fl_read *start, fl_error *err)
{
    char end[sizeof FL_MIND_ENCRYPTED_END] = "";
    fl_read read = { end, (uint64_t)FL_MAX(start->stamp.size - (int64_t)sizeof end + 1, 0), sizeof end - 1 };
    fl_status status = fl_file_read(path, file, &read, err);
    if (status != FL_OK)
        return status;
    if (strcmp(end, FL_MIND_ENCRYPTED_END) == 0)
        return fl_fail(err, FL_ERR_IO,
                       "it is an encrypted MindRecord file; have MindSpore read it with its key, and save it "
                       "without one");
    if (strcmp(start->bytes, "SQLite format 3") == 0)
        return fl_fail(err, FL_ERR_DATA,
                       "it is an SQLite database; name the MindRecord file, and not its index");
    return fl_fail(err, FL_ERR_DATA, "%s",
                   *(const uint64_t *)start->bytes == 0
                       ? "it has no MindRecord header, so its writer may not have reached commit()"
                       : "it is not a MindRecord file");
}

static fl_status read_header(fl_path path, fl_file file, fl_arena *arena, fl_mind_header *out, fl_error *err)
{
    fl_read read = { fl_arena_new(arena, FIRST_READ + 1, 1), 0, FIRST_READ, .wants_stamp = true };
    fl_status status = read.bytes ? fl_file_read(path, file, &read, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    size_t size = FL_MIND_LENGTH_BYTES + fl_mind_text_length(read.bytes, read.got);
    if (size == FL_MIND_LENGTH_BYTES)
        return refuse_stranger(path, file, &read, err);
    if (size > read.got && size <= (uint64_t)read.stamp.size) {
        read = (fl_read){ fl_arena_alloc(arena, size), 0, size };
        status = read.bytes ? fl_file_read(path, file, &read, err) : fl_fail_memory(err);
    }
    if (status == FL_OK && size > read.got)
        return fl_fail(err, FL_ERR_DATA, "the file is truncated: it ends inside its header");
    return status == FL_OK ? fl_mind_header_parse(read.bytes, arena, out, err) : status;
}

fl_status fl_mind_header_load(fl_path path, fl_arena *arena, fl_mind_header *out, fl_error *err)
{
    if (path.environment && path.environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    fl_file file = { 0 };
    fl_status status = fl_file_open(path, &file, err);
    if (status == FL_OK)
        status = read_header(path, file, arena, out, err);
    fl_file_close(&file);
    return status;
}

fl_status fl_mind_add_set(const char *path, const fl_mind_header *header, fl_arena *arena, fl_matches *files,
                          fl_error *err)
{
    const char *written = header->names[header->file_number], *place = path;
    char real[PATH_MAX];
    /* A link may have another name than its file. */
    if (header->file_count > 1 && strcmp(basename(path), written) != 0) {
        fl_status status = fl_cannot("read", path, fl_real_name(path, real, err), err);
        if (status != FL_OK)
            return status;
        if (strcmp(basename(place = real), written) != 0)
            return fl_fail(
                err, FL_ERR_JOB,
                "'%s' was written as '%s', one of %d files, so the others cannot be found; name them "
                "all, in a list or by a pattern",
                path, written, header->file_count);
    }
    for (int i = 0; i < header->file_count; i++) {
        const char *name = i == header->file_number ? basename(place) : header->names[i];
        const char *member = fl_arena_printf(arena, "%.*s%s", (int)(basename(place) - place), place, name);
        if (!member || !fl_matches_add(files, (fl_match){ member }, arena))
            return fl_fail_memory(err);
    }
    return FL_OK;
}

/* It adds nothing for a file that was renamed, whose set cannot be found. */
static fl_status describe_set(const char *path, const fl_mind_header *header, fl_arena *arena, fl_value *root,
                              fl_error *err)
{
    fl_matches files = { 0 };
    fl_error cause;
    fl_status status = fl_mind_add_set(path, header, arena, &files, &cause);
    if (status != FL_OK || !files.items)
        return status >= FL_OK || status == FL_ERR_JOB ? FL_OK : fl_fail_with(err, status, &cause);
    const char *own = files.items[header->file_number].path;
    size_t length = fl_mind_set_length(own, header);
    if (length == 0)
        return FL_OK;
    fl_value_add_text(arena, root, "path", fl_arena_text(arena, own, length));
    fl_value *list = fl_value_add(arena, root, "files", FL_VALUE_LIST);
    for (size_t i = 0; i < files.count; i++)
        fl_value_add_text(arena, list, NULL, files.items[i].path);
    const char *stem = fl_mind_stem(own, length, arena);
    const char *companion = stem ? fl_arena_printf(arena, "%s" FL_CLASSES_SUFFIX, stem) : NULL;
    const fl_value *classes = NULL;
    status = companion ? fl_companion_load(companion, "classes", arena, &classes, err) : fl_fail_memory(err);
    if (classes)
        fl_value_add_copy(arena, root, "classes", classes);
    return status;
}

static fl_status describe(const char *path, fl_arena *arena, char **json, fl_error *err)
{
    fl_mind_header header;
    fl_value *root = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    fl_status status =
        fl_cannot("read", path, fl_mind_header_load((fl_path){ .name = path }, arena, &header, err), err);
    if (status == FL_OK)
        status = describe_set(path, &header, arena, root, err);
    if (status != FL_OK)
        return status;
    fl_value_add_int(arena, root, "shards", header.file_count);
    fl_mind_schema_write(&header.schema, arena, root, "schema");
    fl_value_add_text(arena, root, "desc", header.schema.description);
    fl_value *list = fl_value_add(arena, root, "index_fields", FL_VALUE_LIST);
    for (int i = 0; i < header.schema.count; i++)
        if (header.schema.fields[i].is_indexed)
            fl_value_add_text(arena, list, NULL, header.schema.fields[i].name);
    fl_value_add_int(arena, root, "header_size", header.layout.header_size);
    fl_value_add_int(arena, root, "page_size", header.layout.page_size);
    return fl_value_to_exact_json(arena, root, json, err);
}

fl_status fl_mindrecord_describe(const char *path, char **json, fl_error *err)
{
    fl_arena arena = { 0 };
    *json = NULL;
    fl_status status = describe(path, &arena, json, err);
    fl_arena_free(&arena);
    return status;
}
