#include "readers/tfrecord/schema_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/param.h"
#include "storage/access.h"

/* A column as it is written. */
typedef struct entry {
    const char *name, *t_impl;
    int type;
    int64_t rank;
    fl_ints shape;
    bool has_shape; /* An empty one is a scalar's. */
} entry;

static const fl_param entry_keys[] = {
    FL_PARAM(CHOICE, entry, type, .required = true, .choices = fl_dtype_names),
    FL_PARAM(INT, entry, rank, .required = true, .max = FL_MAX_RANK),
    FL_PARAM(INTS, entry, shape, .min = FL_ANY_SIZE, .max = INT32_MAX, .max_count = FL_MAX_RANK),
    FL_PARAM(TEXT, entry, name),
    FL_PARAM(TEXT, entry, t_impl),
};

static fl_status read_key(const fl_value *value, fl_arena *arena, entry *column, fl_error *err)
{
    fl_suggestion suggestion = { .typed = value->key };
    column->has_shape |= strcmp(value->key, "shape") == 0 && value->kind == FL_VALUE_LIST;
    for (const fl_param *key = entry_keys; key < entry_keys + FL_COUNT_OF(entry_keys); key++) {
        fl_suggestion_offer(&suggestion, key->name);
        if (strcmp(key->name, value->key) != 0)
            continue;
        bool is_unset = value->kind == FL_VALUE_NULL && !key->required;
        fl_status status = is_unset ? FL_OK : fl_param_read(key, value, arena, column, err);
        if (status != FL_OK)
            fl_error_prefix(err, "%s", key->name);
        return status;
    }
    return fl_fail(err, FL_ERR_JOB, "a column has no key '%s'; %s", value->key,
                   fl_suggestion_text(&suggestion).text);
}

/* As in MindSpore, a shape overrules the rank, and without one every rank above 0 means one dimension. */
static fl_status type_of(const entry *column, fl_type *type, fl_error *err)
{
    *type = (fl_type){ .dtype = column->type, .rank = column->shape.count };
    int unknown = 0;
    double elements = 1;
    for (int i = 0; i < type->rank; i++) {
        type->shape[i] = column->shape.values[i];
        unknown += type->shape[i] == FL_ANY_SIZE;
        elements *= (double)FL_MAX(type->shape[i], 1);
    }
    if (unknown > 1)
        return fl_fail(err, FL_ERR_JOB, "shape: only one size may be -1");
    if (elements > INT32_MAX)
        return fl_fail(err, FL_ERR_JOB, "shape: no record can hold %.0f values", elements);
    if (type->rank == 0 && column->rank == 0)
        type->rank = column->has_shape ? 0 : FL_ANY_RANK;
    else if (type->rank == 0)
        type->shape[type->rank++] = FL_ANY_SIZE;
    return FL_OK;
}

/* `line` follows what is being read. */
static fl_status read_column(const fl_value *value, fl_arena *arena, fl_schema *schema, int *line,
                             fl_error *err)
{
    *line = value->line;
    if (value->kind != FL_VALUE_MAP)
        return fl_fail(err, FL_ERR_JOB,
                       "expected a column such as {\"type\": \"int64\", \"rank\": 1}, got %s",
                       fl_value_summary(value).text);
    entry column = { 0 };
    FL_EACH (child, value) {
        *line = child->line;
        fl_status status = read_key(child, arena, &column, err);
        if (status != FL_OK)
            return status;
    }
    *line = value->line;
    const char *name = value->key ? value->key : column.name;
    if (!name || !*name)
        return fl_fail(err, FL_ERR_JOB, "the column needs a 'name'");
    for (size_t i = 0; i < FL_COUNT_OF(entry_keys); i++)
        if (entry_keys[i].required && !fl_value_get(value, entry_keys[i].name))
            return fl_fail(err, FL_ERR_JOB, "column '%s' needs a '%s'", name, entry_keys[i].name);
    if (fl_schema_slot(schema, name) >= 0)
        return fl_fail(err, FL_ERR_JOB, "there is already a column '%s'", name);
    fl_column *added = &schema->columns[schema->count++];
    added->name = name;
    return type_of(&column, &added->type, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const fl_column *)a)->name, ((const fl_column *)b)->name);
}

void fl_schema_sort_by_name(fl_schema *schema)
{
    qsort(schema->columns, (size_t)schema->count, sizeof *schema->columns, compare_names);
}

static fl_status read_schema(const fl_value *root, fl_arena *arena, fl_schema *schema, int64_t *rows,
                             int *line, fl_error *err)
{
    const fl_value *columns = fl_value_get(root, "columns"), *row_count = fl_value_get(root, "numRows");
    *rows = 0;
    if (row_count && row_count->kind != FL_VALUE_NULL && !fl_value_as_int(row_count, rows)) {
        *line = row_count->line;
        return fl_fail(err, FL_ERR_JOB, "numRows: expected a whole number, got %s",
                       fl_value_summary(row_count).text);
    }
    *rows = FL_MAX(*rows, 0);
    if (!columns)
        return fl_fail(err, FL_ERR_JOB, "a schema needs the key 'columns'");
    *line = columns->line;
    if (columns->count < 1 || columns->count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "columns: expected a mapping or list of 1 to %d columns",
                       FL_MAX_COLUMNS);
    *schema = (fl_schema){ .columns = fl_arena_new(arena, (size_t)columns->count, sizeof(fl_column)) };
    if (!schema->columns)
        return fl_fail_memory(err);
    FL_EACH (column, columns) {
        fl_status status = read_column(column, arena, schema, line, err);
        if (status != FL_OK)
            return status;
    }
    if (columns->kind == FL_VALUE_MAP)
        fl_schema_sort_by_name(schema);
    return FL_OK;
}

fl_status fl_schema_file_load(const char *path, fl_arena *arena, fl_schema *schema, int64_t *rows,
                              fl_error *err)
{
    fl_value *root;
    const char *name = fl_schema_file_name(path);
    char *text = (char *)path;
    size_t length = strlen(path);
    fl_status status = name == path ? fl_load_text((fl_path){ .name = path }, FL_MAX_DOCUMENT_BYTES + 1,
                                                   arena, &text, &length, err)
                                    : FL_OK;
    if (status != FL_OK)
        return fl_cannot("read", path, status == FL_ERR_DATA ? FL_ERR_JOB : status, err);
    status = fl_value_parse(arena, name, text, length, &root, err);
    if (status != FL_OK)
        return status;
    int line = 1;
    status = read_schema(root, arena, schema, rows, &line, err);
    if (status != FL_OK)
        fl_error_prefix(err, "%s, line %d", name, line);
    return status;
}
