#include "readers/tfrecord/companions.h"

#include <string.h>

#include "base/numbers.h"
#include "formats/example.h"
#include "readers/companions.h"

fl_status fl_companion_of(const fl_record_files *files, const char *suffix, fl_arena *arena, const char **out,
                          fl_error *err)
{
    const char *path = NULL;
    fl_arena contents = { 0 };
    fl_hash first = { 0 };
    fl_status status = FL_OK;
    for (int i = 0; i < files->count && (i == 0 || path); i++) {
        const fl_record_file *file = &files->files[i];
        if (i > 0 && file->stem == file[-1].stem)
            continue;
        char *text = NULL;
        size_t length;
        if (file->stem) {
            path = fl_arena_printf(arena, "%s%s", file->stem, suffix);
            status = path ? fl_companion_read(path, &contents, &text, &length, err) : fl_fail_memory(err);
        }
        fl_hash content = { 0 };
        if (text)
            fl_hash_bytes(&content, text, length);
        path = text && (i == 0 || fl_hash_equal(content, first)) ? path : NULL;
        first = content;
        fl_arena_reset(&contents);
    }
    fl_arena_free(&contents);
    *out = path;
    return status;
}

static bool read_shape(const fl_value *shape, fl_type *type)
{
    if (!shape || shape->count > FL_MAX_RANK)
        return false;
    type->rank = shape->kind == FL_VALUE_LIST ? 0 : FL_ANY_RANK;
    for (const fl_value *size = type->rank == 0 ? shape->first : NULL; size; size = size->next)
        if (!fl_value_as_int(size, &type->shape[type->rank]) || type->shape[type->rank++] < FL_ANY_SIZE)
            return false;
    return true;
}

fl_status fl_shaped_columns_load(const char *path, fl_arena *arena, fl_schema *schema, fl_shaped_columns *out,
                                 fl_error *err)
{
    const fl_value *entries;
    fl_status status = fl_companion_load(path, "columns", arena, &entries, err);
    if (status != FL_OK)
        return status;
    bool is_sound = entries && entries->kind == FL_VALUE_MAP;
    fl_column *columns = fl_arena_new(arena, (size_t)schema->count, sizeof *columns);
    *out = (fl_shaped_columns){ 0, fl_arena_new(arena, (size_t)schema->count, sizeof *out->columns) };
    if (!columns || !out->columns)
        return fl_fail_memory(err);
    schema->columns = memcpy(columns, schema->columns, (size_t)schema->count * sizeof *columns);
    for (int slot = 0; is_sound && slot < schema->count; slot++) {
        const fl_value *entry = fl_value_get(entries, columns[slot].name);
        if (!entry)
            continue;
        fl_shaped_column *shaped = &out->columns[out->count++];
        *shaped = (fl_shaped_column){ slot, fl_arena_printf(arena, "%s" FL_SHAPE_FEATURE_SUFFIX, entry->key),
                                      &columns[slot].type, .group = fl_schema_group(schema, slot) };
        if (!shaped->feature)
            return fl_fail_memory(err);
        is_sound = read_shape(fl_value_get(entry, "shape"), &columns[slot].type) &&
                   read_shape(fl_value_get(entry, "usual"), &shaped->usual) && shaped->usual.rank >= 0;
    }
    if (is_sound)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "'%s' is damaged, or is not of version %d; remove it to read flat columns", path,
                   FL_COMPANION_VERSION);
}

/* Leaves `type` alone if the record has no such feature. False if that is no shape. */
static bool read_own_shape(const char *name, const fl_record *record, fl_arena *scratch, fl_type *type)
{
    fl_example example = { .record = record->payload };
    for (fl_feature feature = { 0 }; fl_example_next(&example, &feature);) {
        if (!fl_span_is(feature.name, name))
            continue;
        fl_list list;
        if (fl_feature_list(feature.fields, scratch, &list) != FL_OK || list.kind != FL_LIST_INT64)
            return false;
        uint64_t size;
        for (type->rank = 0; list.values.next != list.values.end; type->shape[type->rank++] = (int64_t)size)
            if (type->rank == FL_MAX_RANK || !fl_take_varint(&list.values, &size) || size > INT32_MAX)
                return false;
    }
    return true;
}

static bool fit(fl_type *shape, size_t count)
{
    int64_t *open = NULL;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->shape[i] == FL_ANY_SIZE) {
            open = &shape->shape[i];
            *open = 1;
        }
    }
    if (open)
        *open = (int64_t)(count / FL_MAX(fl_type_elements(shape), 1));
    return fl_type_elements(shape) == count;
}

static bool agrees(const fl_type *shape, const fl_type *declared)
{
    bool same = declared->rank == FL_ANY_RANK || declared->rank == shape->rank;
    for (int i = 0; same && i < declared->rank; i++)
        same = declared->shape[i] == FL_ANY_SIZE || declared->shape[i] == shape->shape[i];
    return same;
}

fl_status fl_shaped_columns_restore(const fl_shaped_columns *shaped, const fl_record *record,
                                    fl_context *context, fl_tensor *tensors)
{
    for (int i = 0; i < shaped->count; i++) {
        const fl_shaped_column *column = &shaped->columns[i];
        fl_type *type = &tensors[column->slot].type, shape = column->usual;
        if (fl_group_is_null(&column->group, tensors) && tensors[column->slot].size == 0) {
            shape = column->declared->rank > 0 ? *column->declared : *type;
            for (int axis = 0; axis < shape.rank; axis++)
                shape.shape[axis] = FL_MAX(shape.shape[axis], 0);
        }
        if (!read_own_shape(column->feature, record, &context->scratch, &shape) ||
            !fit(&shape, fl_type_elements(type)) || !agrees(&shape, column->declared))
            return fl_fail(&context->error, FL_ERR_DATA,
                           "feature '%s' is missing or does not fit the %zu values; write the files again",
                           column->feature, fl_type_elements(type));
        type->rank = shape.rank;
        memcpy(type->shape, shape.shape, sizeof shape.shape);
    }
    return FL_OK;
}
