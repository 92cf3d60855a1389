#include "formats/mindrecord/header.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

#define RAW_PAGE "RAW_DATA"
#define BLOB_PAGE "BLOB_DATA"

size_t fl_mind_text_length(const uint8_t *start, size_t size)
{
    uint64_t length;
    if (size < FL_MIND_LENGTH_BYTES + 2 || memcmp(start + FL_MIND_LENGTH_BYTES, "{\"", 2) != 0)
        return 0;
    memcpy(&length, start, sizeof length);
    return le64toh(length) > 2 && le64toh(length) < FL_MIND_MOST_HEADER ? le64toh(length) : 0;
}

static bool get_int(const fl_value *map, const char *key, int64_t least, int64_t most, int64_t *out)
{
    return fl_value_as_int(fl_value_get(map, key), out) && *out >= least && *out <= most;
}

static bool has_text(const fl_value *map, const char *key, const char *text)
{
    const fl_value *value = fl_value_get(map, key);
    return value && value->text && strcmp(value->text, text) == 0;
}

/* An empty list is written as null. */
static const fl_value *get_list(const fl_value *map, const char *key)
{
    static const fl_value empty = { FL_VALUE_LIST };
    const fl_value *value = fl_value_get(map, key);
    return value && value->kind == FL_VALUE_LIST ? value : &empty;
}

static fl_status read_schema(const fl_value *root, fl_arena *arena, fl_mind_schema *schema, fl_error *err)
{
    const fl_value *schemas = get_list(root, "schema");
    if (schemas->count != 1)
        return fl_fail(err, FL_ERR_DATA, "there are %d schemas, and not one", schemas->count);
    const fl_value *own = schemas->first, *description = fl_value_get(own, "desc");
    fl_status status =
        fl_mind_schema_read(fl_value_get(own, "schema"), get_list(own, "blob_fields"), arena, schema, err);
    if (status != FL_OK)
        return status;
    schema->description = description && description->text ? description->text : "";
    FL_EACH (entry, get_list(root, "index_fields")) {
        const fl_value *name = fl_value_get(entry, "index_field");
        int field = name && name->text ? fl_mind_schema_find(schema, name->text) : -1;
        if (field >= 0)
            schema->fields[field].is_indexed = true;
    }
    return FL_OK;
}

/* Early releases stored whole paths. */
static fl_status read_names(const fl_value *root, fl_arena *arena, fl_mind_header *header, fl_error *err)
{
    const fl_value *names = get_list(root, "shard_addresses");
    if (!(header->names = fl_arena_new(arena, (size_t)names->count + 1, sizeof *header->names)))
        return fl_fail_memory(err);
    for (const fl_value *name = names->first; name && name->text && *basename(name->text); name = name->next)
        header->names[header->file_count++] = basename(name->text);
    int64_t number;
    if (header->file_count < names->count || !get_int(root, "shard_id", 0, names->count - 1, &number))
        return fl_fail(err, FL_ERR_DATA, "\"shard_addresses\" and \"shard_id\" do not name the file");
    header->file_number = (int)number;
    return FL_OK;
}

static bool read_place(const fl_value *page, const fl_mind_layout *layout, fl_mind_place *place)
{
    *place = (fl_mind_place){ 0 };
    return get_int(page, "page_id", 0, INT32_MAX, &place->page) &&
           get_int(page, "page_size", 0, layout->page_size, &place->end);
}

static bool add_blob_page(const fl_value *page, fl_mind_layout *layout, int64_t *rows)
{
    fl_mind_group *group = &layout->groups[layout->group_count++];
    int64_t least = group == layout->groups ? 0 : group[-1].number + 1, first = *rows;
    bool is_sound = read_place(page, layout, &group->parts[FL_MIND_BLOB]) &&
                    get_int(page, "page_type_id", least, INT32_MAX, &group->number) &&
                    get_int(page, "start_row_id", first, first, rows) &&
                    get_int(page, "end_row_id", first, first + FL_MIND_MOST_PAGE, rows);
    group->rows = is_sound ? *rows - first : 0;
    return is_sound;
}

static fl_mind_group *find_group(const fl_mind_layout *layout, int64_t number)
{
    fl_mind_group *group = layout->groups;
    for (int64_t count = layout->group_count, half; (half = count / 2) > 0; count -= half)
        group += group[half].number <= number ? half : 0;
    return layout->group_count > 0 && group->number == number ? group : NULL;
}

static bool add_raw_page(const fl_value *page, const fl_mind_layout *layout)
{
    fl_mind_place whole, *before = NULL;
    if (!read_place(page, layout, &whole))
        return false;
    FL_EACH (entry, get_list(page, "row_group_ids")) {
        int64_t number;
        fl_mind_group *group =
            get_int(entry, "id", 0, INT32_MAX, &number) ? find_group(layout, number) : NULL;
        if (!group || !get_int(entry, "offset", whole.start, whole.end, &whole.start))
            return false;
        if (before)
            before->end = whole.start;
        *(before = &group->parts[FL_MIND_RAW]) = whole;
    }
    return true;
}

static fl_status read_pages(const fl_value *root, fl_arena *arena, fl_mind_layout *layout, fl_error *err)
{
    const fl_value *pages = get_list(root, "page");
    if (!fl_value_get(root, "page") ||
        !get_int(root, "header_size", FL_MIND_LEAST_HEADER, FL_MIND_MOST_HEADER, &layout->header_size) ||
        !get_int(root, "page_size", FL_MIND_LEAST_PAGE, FL_MIND_MOST_PAGE, &layout->page_size))
        return fl_fail(err, FL_ERR_DATA,
                       "\"page\", \"header_size\" or \"page_size\" is missing or out of range");
    if (!(layout->groups = fl_arena_new(arena, (size_t)pages->count + 1, sizeof *layout->groups)))
        return fl_fail_memory(err);
    int64_t rows = 0;
    bool is_sound = true;
    FL_EACH (page, pages)
        is_sound =
            is_sound && (has_text(page, "page_type", BLOB_PAGE) ? add_blob_page(page, layout, &rows)
                                                                : has_text(page, "page_type", RAW_PAGE));
    FL_EACH (page, pages)
        is_sound = is_sound && (has_text(page, "page_type", BLOB_PAGE) || add_raw_page(page, layout));
    for (const fl_mind_group *group = layout->groups; group < layout->groups + layout->group_count; group++)
        for (const fl_mind_place *place = group->parts; place < group->parts + FL_MIND_PARTS; place++)
            is_sound &= group->rows * FL_MIND_LENGTH_BYTES <= place->end - place->start;
    return is_sound ? FL_OK : fl_fail(err, FL_ERR_DATA, "its pages do not add up");
}

fl_status fl_mind_header_parse(uint8_t *start, fl_arena *arena, fl_mind_header *out, fl_error *err)
{
    *out = (fl_mind_header){ 0 };
    size_t length = fl_mind_text_length(start, FL_MIND_LENGTH_BYTES + 2);
    if (length > FL_MAX_DOCUMENT_BYTES - 1)
        return fl_fail(err, FL_ERR_DATA, "its header is larger than the limit of %s",
                       fl_size_text(FL_MAX_DOCUMENT_BYTES).text);
    /* With its brace on a line of its own, the parser need not hold all the text's tokens at once. */
    char *text = (char *)start + FL_MIND_LENGTH_BYTES - 1;
    text[0] = '{';
    text[1] = '\n';
    fl_value *root;
    fl_status status = fl_value_parse(arena, NULL, text, length + 1, &root, err);
    const fl_value *version = status == FL_OK ? fl_value_get(root, "version") : NULL;
    out->packs_integers = version && has_text(root, "version", "3.0");
    if (status == FL_OK && !out->packs_integers && !has_text(root, "version", "2.0"))
        return fl_fail(err, FL_ERR_DATA, "its version is %s, and only MindRecord 2.0 and 3.0 can be read",
                       version && version->text ? version->text : "missing");
    if (status == FL_OK)
        status = read_schema(root, arena, &out->schema, err);
    if (status == FL_OK)
        status = read_names(root, arena, out, err);
    if (status == FL_OK)
        status = read_pages(root, arena, &out->layout, err);
    if (status == FL_OK || status == FL_ERR_NO_MEMORY)
        return status;
    fl_error_prefix(err, "its header is damaged");
    return FL_ERR_DATA;
}

typedef struct page_list {
    fl_arena *arena;
    fl_value *pages;
    int file_number;
} page_list;

/* Gives its list of row groups. */
static fl_value *write_page(const page_list *list, const char *type, int64_t number, fl_mind_place place,
                            int64_t first_row, int64_t end_row)
{
    fl_value *page = fl_value_add(list->arena, list->pages, NULL, FL_VALUE_MAP);
    fl_value_add_int(list->arena, page, "page_id", place.page);
    fl_value_add_int(list->arena, page, "shard_id", list->file_number);
    fl_value_add_text(list->arena, page, "page_type", type);
    fl_value_add_int(list->arena, page, "page_type_id", number);
    fl_value_add_int(list->arena, page, "start_row_id", first_row);
    fl_value_add_int(list->arena, page, "end_row_id", end_row);
    fl_value_add_int(list->arena, page, "page_size", place.end);
    return fl_value_add(list->arena, page, "row_group_ids", FL_VALUE_LIST);
}

static void write_member(fl_arena *arena, fl_value *members, int64_t number, int64_t offset)
{
    fl_value *entry = fl_value_add(arena, members, NULL, FL_VALUE_MAP);
    fl_value_add_int(arena, entry, "id", number);
    fl_value_add_int(arena, entry, "offset", offset);
}

static void write_pages(const fl_mind_header *header, fl_arena *arena, fl_value *root)
{
    const fl_mind_group *group = header->layout.groups, *end = group + header->layout.group_count;
    page_list list = { arena, fl_value_add(arena, root, "page", group < end ? FL_VALUE_LIST : FL_VALUE_NULL),
                       header->file_number };
    for (int64_t raw_pages = 0, row = 0; group < end; raw_pages++) {
        const fl_mind_group *last = group;
        while (last + 1 < end && last[1].parts[FL_MIND_RAW].page == group->parts[FL_MIND_RAW].page)
            last++;
        fl_value *members = write_page(&list, RAW_PAGE, raw_pages, last->parts[FL_MIND_RAW], 0, 0);
        for (; group <= last; row += group++->rows) {
            write_member(arena, members, group->number, group->parts[FL_MIND_RAW].start);
            write_member(arena,
                         write_page(&list, BLOB_PAGE, group->number, group->parts[FL_MIND_BLOB], row,
                                    row + group->rows),
                         0, 0);
        }
    }
}

static void write_schema(const fl_mind_schema *schema, fl_arena *arena, fl_value *root)
{
    fl_value *own =
        fl_value_add(arena, fl_value_add(arena, root, "schema", FL_VALUE_LIST), NULL, FL_VALUE_MAP);
    fl_value *blobs = fl_value_add(arena, own, "blob_fields", FL_VALUE_LIST);
    for (int i = 0; i < schema->blob_count; i++)
        fl_value_add_text(arena, blobs, NULL, schema->fields[schema->blobs[i]].name);
    fl_value_add_text(arena, own, "desc", schema->description);
    fl_mind_schema_write(schema, arena, own, "schema");
    fl_value *indexed = fl_value_add(arena, root, "index_fields", FL_VALUE_NULL);
    for (int i = 0; indexed && i < schema->count; i++) {
        if (!schema->fields[i].is_indexed)
            continue;
        indexed->kind = FL_VALUE_LIST;
        fl_value *entry = fl_value_add(arena, indexed, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, entry, "index_field", schema->fields[i].name);
        fl_value_add_int(arena, entry, "schema_id", 0);
    }
}

fl_status fl_mind_header_write(const fl_mind_header *header, char **json, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(&arena, root, "header_size", header->layout.header_size);
    fl_value_add_int(&arena, root, "page_size", header->layout.page_size);
    fl_value_add_int(&arena, root, "compression_size", header->saved_bytes);
    write_pages(header, &arena, root);
    write_schema(&header->schema, &arena, root);
    fl_value *names = fl_value_add(&arena, root, "shard_addresses", FL_VALUE_LIST);
    for (int i = 0; i < header->file_count; i++)
        fl_value_add_text(&arena, names, NULL, header->names[i]);
    fl_value_add_int(&arena, root, "shard_id", header->file_number);
    fl_value_add(&arena, root, "statistics", FL_VALUE_NULL);
    fl_value_add_text(&arena, root, "version", "3.0");
    fl_status status = fl_value_to_exact_json(&arena, root, json, err);
    fl_arena_free(&arena);
    return status;
}

int fl_mind_number_width(int file_count)
{
    return file_count > 1 ? snprintf(NULL, 0, "%d", file_count - 1) : 0;
}

size_t fl_mind_set_length(const char *path, const fl_mind_header *header)
{
    int width = fl_mind_number_width(header->file_count);
    if (strlen(basename(path)) <= (size_t)width)
        return 0;
    size_t length = strlen(path) - (size_t)width;
    bool has_number = strcmp(path + length, fl_phrase_of("%0*d", width, header->file_number).text) == 0;
    return width == 0 || has_number ? length : 0;
}

/* Scripts for MindSpore take whatever has "mindrecord" in its name for data, unless it ends in ".db". */
const char *fl_mind_stem(const char *set, size_t length, fl_arena *arena)
{
    static const char usual[] = ".mindrecord";
    bool is_usual =
        length > strlen(usual) && strncmp(set + length - strlen(usual), usual, strlen(usual)) == 0;
    return fl_arena_printf(arena, "%.*s%s", (int)(length - (is_usual ? strlen(usual) : 0)), set,
                           is_usual ? ".mr" : "");
}
