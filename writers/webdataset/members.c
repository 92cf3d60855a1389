#include "writers/webdataset/members.h"

#include <inttypes.h>

#include "formats/codecs.h"
#include "formats/extensions.h"
#include "formats/npy.h"
#include "formats/tar_samples.h"

#define LONGEST_SAMPLE ((size_t)1 << 30)

typedef struct member {
    const char *field;
    fl_span head, body; /* Its data is one after the other. */
} member;

/* A slash would move the key's end, and DALI's index has no room for a space. */
static const char *field_for(const char *column, fl_arena *arena)
{
    char *field = fl_arena_printf(arena, "%s", *column ? column : "_");
    for (char *at = field; at && *at; at++)
        if (*at == '/' || (uint8_t)*at <= ' ')
            *at = '_';
    if (!field)
        return NULL;
    fl_field_lower(field);
    /* The source has inflated it. */
    if (fl_field_form_of(field).is_gzip)
        field[strlen(field) - strlen(".gz")] = '\0';
    return field;
}

fl_status fl_sample_maker_init(fl_sample_maker *maker, const fl_rows *rows, fl_error *err)
{
    const fl_schema *schema = &rows->schema;
    fl_arena *arena = &rows->environment->arena;
    *maker =
        (fl_sample_maker){ rows,
                           fl_arena_new(arena, (size_t)schema->count, sizeof *maker->names),
                           fl_arena_new(arena, (size_t)schema->count, sizeof *maker->groups),
                           fl_schema_slot(schema, FL_KEY_COLUMN),
                           FL_MAX(fl_schema_slot(schema, "image"), fl_schema_slot(schema, "image/encoded")),
                           fl_schema_slot(schema, "cls") < 0 ? fl_schema_label_slot(schema) : -1 };
    if (!maker->names || !maker->groups)
        return fl_fail_memory(err);
    int count = 0;
    for (int i = 0; i < schema->count; i++) {
        const fl_column *column = &schema->columns[i];
        maker->groups[i] = fl_schema_group(schema, i);
        if (i == maker->key_slot || column->role == FL_COLUMN_VALIDITY)
            continue;
        if (!(maker->names[i] = field_for(column->name, arena)))
            return fl_fail_memory(err);
        if (fl_field_is_the_image(maker->names[i]))
            maker->image_slot = -1;
        count++;
    }
    if (count == 0 || count > FL_SAMPLE_MOST_MEMBERS)
        return fl_fail(err, FL_ERR_JOB, "a sample needs from 1 to %d columns besides its key, got %d",
                       FL_SAMPLE_MOST_MEMBERS, count);
    return FL_OK;
}

static fl_span span_of(const void *bytes, size_t size)
{
    return size > 0 ? (fl_span){ bytes, (const uint8_t *)bytes + size } : (fl_span){ 0 };
}

/* Less its last extension, if that names an image format. */
static int length_before_image_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    return !fl_image_format_for_name(name) ? (int)strlen(name) : dot ? (int)(dot - name) : 0;
}

static const char *field_of_bytes(fl_sample_maker *maker, int slot, const fl_tensor *tensor)
{
    const char *name = maker->names[slot], *named = fl_image_format_for_name(name);
    bool is_image = maker->rows->schema.columns[slot].holds_images || slot == maker->image_slot;
    const char *format = is_image || fl_image_is_evident(tensor->data, tensor->size)
                             ? fl_image_format_name(tensor->data, tensor->size)
                             : NULL;
    if (named ? !format || strcmp(named, format) == 0 : !format && !is_image)
        return name;
    int length = slot == maker->image_slot ? 0 : length_before_image_extension(name);
    char *field = fl_arena_printf(&maker->scratch, "%.*s%s%s", length, name, length ? "." : "",
                                  !format || strcmp(format, "JPEG") == 0 ? "jpg" : format);
    if (field)
        fl_field_lower(field);
    return field;
}

static const char *with_extension(fl_sample_maker *maker, const char *name, fl_field_content content,
                                  const char *extension)
{
    fl_field_content own = fl_field_form_of(name).content;
    return own == content || (content == FL_FIELD_TEXT && own == FL_FIELD_JSON)
               ? name
               : fl_arena_printf(&maker->scratch, "%s.%s", name, extension);
}

/* Its field is NULL when memory runs out. */
static member make_member(fl_sample_maker *maker, int slot, const fl_tensor *tensor)
{
    const fl_column *column = &maker->rows->schema.columns[slot];
    const fl_type *type = &tensor->type;
    const char *name = maker->names[slot];
    fl_span bytes = span_of(tensor->data, tensor->size);
    bool is_array = fl_field_form_of(name).content == FL_FIELD_NPY || maker->groups[slot].depth > 0;
    if (!is_array && type->dtype == FL_U8 && type->rank == 1)
        return (member){ field_of_bytes(maker, slot, tensor), .body = bytes };
    if (!is_array && type->dtype == FL_STRING && type->rank == 0 && !column->is_binary)
        return (member){ with_extension(maker, name, FL_FIELD_TEXT, "txt"),
                         .body = span_of(tensor->data, fl_string_length(tensor->data, tensor->size)) };
    /* A TFRecord's label is a list of one. */
    bool is_label = slot == maker->label_slot && fl_type_elements(type) == 1;
    if (!is_array && fl_dtype_is_integer(type->dtype) && type->dtype != FL_U64 &&
        (type->rank == 0 || is_label)) {
        int64_t number;
        fl_cast(&number, FL_I64, tensor->data, type->dtype, 1);
        const char *text = fl_arena_printf(&maker->scratch, "%" PRId64, number);
        return text ? (member){ is_label ? "cls" : with_extension(maker, name, FL_FIELD_INTEGER, "cls"),
                                span_of(text, strlen(text)) }
                    : (member){ 0 };
    }
    char *header = fl_arena_alloc(&maker->scratch, FL_NPY_HEADER_CAPACITY);
    return header ? (member){ with_extension(maker, name, FL_FIELD_NPY, "npy"),
                              span_of(header, fl_npy_header(type, header)), bytes }
                  : (member){ 0 };
}

static fl_status choose_key(fl_sample_maker *maker, const fl_row *row, const char *number, fl_error *err)
{
    if (maker->key_slot < 0) {
        *(char *)mempcpy(maker->last_key, number, strlen(number)) = '\0';
        return FL_OK;
    }
    const fl_tensor *tensor = &row->columns[maker->key_slot];
    bool is_text = tensor->type.dtype == FL_STRING ? fl_type_elements(&tensor->type) == 1
                                                   : tensor->type.dtype == FL_U8 && tensor->type.rank == 1;
    if (!is_text)
        return fl_refuse_row(row, err,
                             "the column '" FL_KEY_COLUMN
                             "' is %s, and a key is one text; remove it, to have the samples numbered",
                             fl_type_text(&tensor->type).text);
    size_t length = tensor->size ? fl_string_length(tensor->data, tensor->size) : 0;
    const char *name = fl_arena_printf(&maker->scratch, "%.*s.", (int)FL_MIN(length, FL_TAR_LONGEST_NAME),
                                       length ? (const char *)tensor->data : "");
    if (!name)
        return fl_fail_memory(err);
    /* Whoever unpacks the archive should get nothing outside their folder. */
    if (length == 0 || fl_sample_key_length(name, strlen(name)) != length || *name == '/' ||
        strncmp(name, "../", 3) == 0 || strstr(name, "/../"))
        return fl_refuse_row(row, err,
                             "'%.*s' cannot be a key, which is a path within the archive with no dot in its "
                             "last part, and no folder that readers pass over; "
                             "change the column '" FL_KEY_COLUMN
                             "', or remove it to have the samples numbered",
                             (int)FL_MIN(strlen(name) - 1, 200), name);
    if (strncmp(maker->last_key, name, length) == 0 && !maker->last_key[length])
        return fl_refuse_row(
            row, err,
            "the key '%s' is also that of the row before, so they would be one sample; remove the "
            "column '" FL_KEY_COLUMN "', to have the samples numbered",
            maker->last_key);
    *(char *)mempcpy(maker->last_key, name, length) = '\0';
    return FL_OK;
}

static fl_status append(fl_sample_maker *maker, const fl_row *row, const member *one, size_t start,
                        fl_buffer *out, fl_error *err)
{
    const char *name = fl_arena_printf(&maker->scratch, "%s.%s", maker->last_key, one->field);
    if (!name)
        return fl_fail_memory(err);
    size_t size = fl_span_size(one->head) + fl_span_size(one->body), header = fl_tar_header_size(name);
    if (strlen(name) > FL_TAR_LONGEST_NAME)
        return fl_refuse_row(row, err,
                             "a member's name would be beyond the limit of 4,096 bytes; shorten the key");
    if (out->size - start + header + fl_tar_padded(size) > LONGEST_SAMPLE)
        return fl_refuse_row(row, err, "the sample would be beyond the limit of 1 GiB; make the row smaller");
    uint8_t *next = fl_buffer_extend(out, header + fl_tar_padded(size));
    if (!next)
        return fl_fail_memory(err);
    fl_tar_write_header(name, size, next);
    next += header;
    if (one->head.next)
        next = mempcpy(next, one->head.next, fl_span_size(one->head));
    if (one->body.next)
        next = mempcpy(next, one->body.next, fl_span_size(one->body));
    memset(next, 0, fl_tar_padded(size) - size);
    return FL_OK;
}

static fl_status make_sample(fl_sample_maker *maker, const fl_row *row, size_t start, fl_buffer *out,
                             fl_error *err)
{
    const fl_column *columns = maker->rows->schema.columns;
    const char **fields = fl_arena_new(&maker->scratch, (size_t)row->count, sizeof *fields);
    fl_status status = fields ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < row->count && status == FL_OK; i++) {
        if (!maker->names[i] || fl_group_is_null(&maker->groups[i], row->columns))
            continue;
        const member one = make_member(maker, i, &row->columns[i]);
        if (!(fields[i] = one.field))
            return fl_fail_memory(err);
        for (int j = 0; j < i; j++)
            if (fields[j] && strcmp(fields[j], one.field) == 0)
                return fl_refuse_row(row, err,
                                     "the columns '%s' and '%s' would both be the field '%s'; rename one",
                                     columns[j].name, columns[i].name, one.field);
        status = append(maker, row, &one, start, out, err);
    }
    if (status == FL_OK && out->size == start)
        return fl_refuse_row(row, err,
                             "every column is null, and a sample needs a member; filter such rows out");
    return status;
}

fl_status fl_sample_make(fl_sample_maker *maker, const fl_row *row, const char *number, fl_buffer *out,
                         fl_error *err)
{
    size_t start = out->size;
    fl_arena_reset(&maker->scratch);
    fl_status status = choose_key(maker, row, number, err);
    if (status == FL_OK)
        status = make_sample(maker, row, start, out, err);
    if (status != FL_OK)
        out->size = start;
    return status;
}
