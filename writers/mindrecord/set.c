#include "writers/mindrecord/set.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/mindrecord/index.h"

enum {
    LONGEST_NAME = 200
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Only its own names, since "part1" and "part12" may well be different datasets. */
static bool owns(const fl_output_location *location, const char *name)
{
    const fl_mind_set *set =
        (const fl_mind_set *)((const char *)location - offsetof(fl_mind_set, writer.location));
    return strcmp(name, set->classes_name) == 0 ||
           bsearch(&name, location->names.values, (size_t)location->names.count, sizeof name, compare_names);
}

fl_status fl_mind_set_name(fl_mind_set *set, const char *path, fl_error *err)
{
    fl_arena *arena = &set->writer.rows->environment->arena;
    const char *name = basename(path);
    size_t length = strlen(name);
    if (length == 0 || name[0] == '.' || length > LONGEST_NAME ||
        !fl_is_utf8((fl_span){ (const uint8_t *)name, (const uint8_t *)name + length }))
        return fl_fail(
            err, FL_ERR_JOB,
            "the path must end in a file's name, as 'out/train.mindrecord' does, of at most %d bytes of "
            "UTF-8 and with no leading dot; got '%s'",
            LONGEST_NAME, path);
    int count = set->header.file_count = (int)set->writer.parts, width = fl_mind_number_width(count);
    const char **names = fl_arena_new(arena, 2 * (size_t)count, sizeof *names), **next = names;
    const char *stem = fl_mind_stem(name, length, arena);
    if (!names || !stem || !(set->header.names = fl_arena_new(arena, (size_t)count, sizeof *names)))
        return fl_fail_memory(err);
    for (int i = 0; i < count; i++) {
        *next++ = set->header.names[i] = fl_arena_printf(arena, "%s%.*d", name, width, i);
        *next++ = fl_arena_printf(arena, "%s%.*d" FL_MIND_INDEX_SUFFIX, name, width, i);
    }
    set->classes_name = fl_arena_printf(arena, "%s" FL_CLASSES_SUFFIX, stem);
    set->writer.files_per_part = 2;
    set->writer.location =
        (fl_output_location){ name == path ? "." : fl_arena_text(arena, path, (size_t)(name - path)),
                              fl_arena_printf(arena, ".%s" FL_FOLDER_LEDGER_NAME, stem),
                              owns,
                              { 2 * count, names } };
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

bool fl_mind_is_name_byte(char byte)
{
    return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

static fl_status choose_indexed(fl_mind_schema *schema, fl_texts names, fl_error *err)
{
    for (int i = 0; i < (names.count > 0 ? names.count : schema->count); i++) {
        int field = names.count > 0 ? fl_mind_schema_find(schema, names.values[i]) : i;
        if (field >= 0 && fl_mind_can_index(schema, field))
            schema->fields[field].is_indexed = true;
        else if (names.count > 0)
            return fl_fail(err, FL_ERR_JOB, "'%s' cannot be an index field: %s", names.values[i],
                           field < 0 ? "there is no such field"
                           : schema->fields[field].part == FL_MIND_BLOB
                               ? "it is not one number or text"
                               : "the index does not allow its name, or is full");
    }
    return FL_OK;
}

fl_status fl_mind_set_declare(fl_mind_set *set, const fl_value *fields, fl_texts indexed, fl_arena *arena,
                              fl_error *err)
{
    fl_mind_schema *schema = &set->header.schema;
    fl_status status = fl_mind_schema_read(fields, NULL, arena, schema, err);
    if (status != FL_OK)
        return status == FL_ERR_DATA ? FL_ERR_JOB : status;
    for (const fl_mind_field *field = schema->fields; field < schema->fields + schema->count; field++)
        for (const char *next = field->name; *next; next++)
            if (!fl_mind_is_name_byte(*next))
                return fl_fail(err, FL_ERR_JOB,
                               "the name of the field '%s' may have only letters, digits and _", field->name);
    return choose_indexed(schema, indexed, err);
}

bool fl_is_utf8(fl_span text)
{
    for (size_t length; text.next < text.end; text.next += length)
        if ((length = *text.next < 0x80 ? 1 : fl_utf8_length((const char *)text.next, fl_span_size(text))) ==
            0)
            return false;
    return true;
}

static fl_status check_value(const fl_mind_field *field, fl_span value, fl_error *err)
{
    if (field->type.dtype == FL_STRING)
        return fl_is_utf8(value)
                   ? FL_OK
                   : fl_fail(err, FL_ERR_DATA, "the field '%s' is text, and this value is not UTF-8",
                             field->name);
    if (field->part == FL_MIND_RAW && fl_span_size(value) != fl_dtype_size(field->type.dtype))
        return fl_fail(err, FL_ERR_DATA, "the field '%s' is one %s, and this value has %zu bytes",
                       field->name, fl_dtype_name(field->type.dtype), fl_span_size(value));
    return fl_mind_measure(field, false, value, &(fl_type){ 0 }, err);
}

fl_status fl_mind_set_make_row(fl_mind_set *set, const fl_span *values, fl_error *err)
{
    const fl_mind_schema *schema = &set->header.schema;
    for (int i = 0; i < schema->count; i++) {
        fl_status status = check_value(&schema->fields[i], values[i], err);
        if (status != FL_OK)
            return status;
    }
    set->row.size = 0;
    if (!fl_buffer_extend(&set->row, fl_mind_encoded_bound(schema, values)))
        return fl_fail_memory(err);
    fl_span parts[FL_MIND_PARTS];
    set->saved_bytes = fl_mind_encode(schema, values, set->row.bytes, parts);
    set->row.size = (size_t)(parts[FL_MIND_BLOB].end - set->row.bytes);
    size_t larger = FL_MAX(fl_span_size(parts[FL_MIND_RAW]), fl_span_size(parts[FL_MIND_BLOB]));
    if (larger <= (size_t)set->header.layout.page_size)
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "the row takes %zu bytes, and a page has %" PRId64 "; %s", larger,
                   set->header.layout.page_size,
                   larger <= FL_MIND_MOST_PAGE ? "raise the page size"
                                               : "the limit is 256 MiB, so make it smaller");
}

fl_status fl_mind_set_finish(fl_writer *writer, uint64_t notes, fl_error *err)
{
    return fl_companion_put_classes(writer->ledger, ((const fl_mind_set *)writer)->classes_name,
                                    writer->rows->classes, writer->rows->class_count, err);
}
