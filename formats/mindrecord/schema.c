#include "formats/mindrecord/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/row.h"

static const char *name_of(fl_dtype dtype)
{
    return dtype == FL_U8 ? "bytes" : fl_dtype_name(dtype);
}

static bool read_dtype(const fl_value *name, fl_dtype *out)
{
    static const fl_dtype dtypes[] = { FL_I32, FL_I64, FL_F32, FL_F64, FL_STRING, FL_U8 };
    for (size_t i = 0; name && name->text && i < FL_COUNT_OF(dtypes); i++)
        if (strcmp(name->text, name_of(*out = dtypes[i])) == 0)
            return true;
    return false;
}

static bool read_shape(const fl_value *shape, fl_type *type)
{
    if (shape->kind != FL_VALUE_LIST || shape->count > FL_MAX_RANK)
        return false;
    int open_sizes = 0;
    FL_EACH (entry, shape) {
        int64_t *size = &type->shape[type->rank++];
        if (!fl_value_as_int(entry, size) || *size < FL_ANY_SIZE || *size == 0 || *size > INT32_MAX)
            return false;
        open_sizes += *size == FL_ANY_SIZE;
    }
    return open_sizes <= 1;
}

static fl_status read_field(const fl_value *entry, fl_mind_field *field, fl_error *err)
{
    const fl_value *shape = fl_value_get(entry, "shape");
    fl_type *type = &field->type;
    field->name = entry->key;
    if (!*field->name || !read_dtype(fl_value_get(entry, "type"), &type->dtype) ||
        entry->count != (shape ? 2 : 1))
        return fl_fail(
            err, FL_ERR_DATA,
            "the field '%s' must have a name, a \"type\" of int32, int64, float32, float64, string "
            "or bytes, and at most a \"shape\" besides",
            field->name);
    field->part = shape || type->dtype == FL_U8 ? FL_MIND_BLOB : FL_MIND_RAW;
    if (shape && (type->dtype == FL_STRING || type->dtype == FL_U8))
        return fl_fail(err, FL_ERR_DATA, "the field '%s' has a shape, which only numbers can", field->name);
    if (type->dtype == FL_U8)
        *type = (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    if (shape && !read_shape(shape, type))
        return fl_fail(
            err, FL_ERR_DATA,
            "the shape of the field '%s' must be a list of up to %d sizes above 0, of which one may "
            "be -1",
            field->name, FL_MAX_RANK);
    return FL_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const fl_mind_field *)a)->name, ((const fl_mind_field *)b)->name);
}

int fl_mind_schema_find(const fl_mind_schema *schema, const char *name)
{
    const fl_mind_field *found =
        bsearch(&(fl_mind_field){ name }, schema->fields, (size_t)schema->count, sizeof *found, by_name);
    return found ? (int)(found - schema->fields) : -1;
}

/* `blobs` starts sorted, and each name swaps its field into place. */
static bool order_blobs(fl_mind_schema *schema, const fl_value *names)
{
    int placed = 0;
    FL_EACH (name, names) {
        int field = name->text ? fl_mind_schema_find(schema, name->text) : -1, at = placed;
        while (at < schema->blob_count && schema->blobs[at] != field)
            at++;
        if (at == schema->blob_count)
            return false;
        schema->blobs[at] = schema->blobs[placed];
        schema->blobs[placed++] = field;
    }
    return placed == schema->blob_count;
}

fl_status fl_mind_schema_read(const fl_value *fields, const fl_value *blob_names, fl_arena *arena,
                              fl_mind_schema *out, fl_error *err)
{
    if (!fields || fields->kind != FL_VALUE_MAP || fields->count == 0 || fields->count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_DATA, "the schema must map from 1 to %d names to their types",
                       FL_MAX_COLUMNS);
    *out = (fl_mind_schema){ "", .fields = fl_arena_new(arena, (size_t)fields->count, sizeof *out->fields),
                             .blobs = fl_arena_new(arena, (size_t)fields->count, sizeof *out->blobs) };
    fl_status status = out->fields && out->blobs ? FL_OK : fl_fail_memory(err);
    for (const fl_value *entry = fields->first; entry && status == FL_OK; entry = entry->next)
        status = read_field(entry, &out->fields[out->count++], err);
    if (status != FL_OK)
        return status;
    qsort(out->fields, (size_t)out->count, sizeof *out->fields, by_name);
    for (int i = 0; i < out->count; i++)
        if (out->fields[i].part == FL_MIND_BLOB)
            out->blobs[out->blob_count++] = i;
    if (blob_names && !order_blobs(out, blob_names))
        return fl_fail(err, FL_ERR_DATA, "\"blob_fields\" does not list the schema's arrays and bytes");
    return FL_OK;
}

static void write_field(const fl_mind_field *field, fl_arena *arena, fl_value *fields)
{
    fl_value *entry = fl_value_add(arena, fields, field->name, FL_VALUE_MAP);
    if (field->part == FL_MIND_BLOB && field->type.dtype != FL_U8) {
        fl_value *shape = fl_value_add(arena, entry, "shape", FL_VALUE_LIST);
        for (int i = 0; i < field->type.rank; i++)
            fl_value_add_int(arena, shape, NULL, field->type.shape[i]);
    }
    fl_value_add_text(arena, entry, "type", name_of(field->type.dtype));
}

void fl_mind_field_write(const char *name, const fl_type *type, fl_arena *arena, fl_value *fields)
{
    write_field(&(fl_mind_field){ name, *type, type->rank > 0 ? FL_MIND_BLOB : FL_MIND_RAW }, arena, fields);
}

void fl_mind_schema_write(const fl_mind_schema *schema, fl_arena *arena, fl_value *parent, const char *key)
{
    fl_value *fields = fl_value_add(arena, parent, key, FL_VALUE_MAP);
    for (int i = 0; i < schema->count; i++)
        write_field(&schema->fields[i], arena, fields);
}

fl_phrase fl_mind_type_text(const fl_type *type)
{
    return type->rank == 0 || type->dtype == FL_U8 ? fl_phrase_of("%s", name_of(type->dtype))
                                                   : fl_type_text(type);
}

bool fl_mind_fit(const fl_mind_field *field, size_t count, fl_type *out)
{
    *out = field->type;
    for (int i = 0; i < out->rank; i++) {
        if (out->shape[i] == FL_ANY_SIZE) {
            out->shape[i] = 1;
            size_t others = fl_type_elements(out);
            out->shape[i] = (int64_t)(count / others);
            return others < SIZE_MAX && count % others == 0;
        }
    }
    return fl_type_elements(out) == count;
}
