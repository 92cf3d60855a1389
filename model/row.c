#include "model/row.h"

#include <string.h>

#include "base/names.h"

int fl_schema_slot(const fl_schema *schema, const char *name)
{
    for (int i = 0; i < schema->count; i++)
        if (strcmp(schema->columns[i].name, name) == 0)
            return i;
    for (int i = fl_is_ascii(name) ? schema->count : 0; i < schema->count; i++)
        if (fl_same_name(schema->columns[i].name, name))
            return i;
    return -1;
}

fl_status fl_schema_find(const fl_schema *schema, const char *name, int *slot, fl_error *err)
{
    *slot = fl_schema_slot(schema, name);
    if (*slot >= 0)
        return FL_OK;
    fl_suggestion suggestion = { .typed = name };
    for (int i = 0; i < schema->count; i++)
        fl_suggestion_offer(&suggestion, schema->columns[i].name);
    return fl_fail(err, FL_ERR_JOB, "there is no column '%s'; %s", name,
                   fl_suggestion_text(&suggestion).text);
}

fl_status fl_schema_add(fl_schema *schema, fl_arena *arena, const char *name, const fl_type *type,
                        fl_error *err)
{
    if (fl_schema_slot(schema, name) >= 0)
        return fl_fail(err, FL_ERR_JOB, "there is already a column '%s'", name);
    fl_column *columns = fl_arena_new(arena, (size_t)schema->count + 1, sizeof *columns);
    if (!columns)
        return fl_fail_memory(err);
    for (int i = 0; i < schema->count; i++)
        columns[i] = schema->columns[i];
    columns[schema->count++] = (fl_column){ name, *type };
    schema->columns = columns;
    return FL_OK;
}

fl_status fl_schema_add_like(fl_schema *schema, fl_arena *arena, const char *name, const fl_column *model,
                             fl_error *err)
{
    fl_status status = fl_schema_add(schema, arena, name, &model->type, err);
    if (status == FL_OK) {
        schema->columns[schema->count - 1] = *model;
        schema->columns[schema->count - 1].name = name;
    }
    return status;
}

fl_status fl_refuse_opaque(const char *name, const fl_type *type, fl_error *err)
{
    if (type->dtype != FL_OPAQUE)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "column '%s' holds objects, such as dicts, which only functions can read; map them to arrays "
        "first, or leave the column out",
        name);
}

void fl_lineage_join(fl_lineage *lineage, const fl_lineage *other)
{
    if (!other)
        return;
    lineage->is_bulky |= other->is_bulky;
    lineage->is_random |= other->is_random;
    lineage->is_class |= other->is_class;
    lineage->is_opaque |= other->is_opaque;
}

fl_status fl_column_set_lineage(fl_column *column, fl_lineage lineage, fl_arena *arena, fl_error *err)
{
    fl_lineage *copy = fl_arena_new(arena, 1, sizeof *copy);
    if (!copy)
        return fl_fail_memory(err);
    *copy = lineage;
    column->lineage = copy;
    return FL_OK;
}

void fl_column_lose_original(fl_column *column)
{
    if (column->pixels.original)
        column->pixels.original->is_lost = true;
    column->pixels.original = NULL;
}

void fl_column_forget_pixels(fl_column *column)
{
    fl_column_lose_original(column);
    column->pixels = (fl_pixel_facts){ 0 };
}

fl_status fl_column_rescaled(fl_column *column, fl_units undo, fl_arena *arena, fl_error *err)
{
    fl_units earlier = column->units ? *column->units : fl_uniform_units(1, 0);
    fl_units *units = fl_arena_new(arena, 1, sizeof *units);
    if (!units)
        return fl_fail_memory(err);
    for (int i = 0; i < FL_UNITS_CHANNELS; i++) {
        units->scale[i] = undo.scale[i] * earlier.scale[i];
        units->shift[i] = undo.shift[i] * earlier.scale[i] + earlier.shift[i];
    }
    column->units = units;
    return FL_OK;
}

fl_units fl_uniform_units(double scale, double shift)
{
    return (fl_units){ { scale, scale, scale, scale }, { shift, shift, shift, shift } };
}

bool fl_schema_is_known(const fl_schema *schema)
{
    for (int i = 0; i < schema->count; i++)
        if (!fl_type_is_known(&schema->columns[i].type))
            return false;
    return true;
}
