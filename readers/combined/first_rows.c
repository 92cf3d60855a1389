#include "readers/combined/first_rows.h"

#include <stdatomic.h>
#include <stdlib.h>

struct fl_first_rows {
    const fl_schema *schema;
    fl_type *types; /* Of the first row that was delivered. */
    int first_part; /* That row's, or -1. */
    atomic_bool is_compared[];
};

typedef struct comparison {
    fl_effect effect;
    fl_first_rows *owner;
    int part;
    fl_type types[];
} comparison;

/* Where only a part of the type is open, as after decode, it may rightly vary with the file. */
static bool is_open(const fl_column *column)
{
    return column->type.dtype == FL_ANY_DTYPE && column->type.rank == FL_ANY_RANK;
}

/* An empty list has no type of its own, and a list that makes no array is an object. */
static bool tells_type(const fl_type *type)
{
    return type->dtype != FL_OPAQUE && fl_type_elements(type) > 0;
}

fl_status fl_first_rows_create(const fl_parts *parts, fl_arena *arena, fl_first_rows **out, fl_error *err)
{
    const fl_schema *schema = &parts->source.schema;
    bool is_known = true;
    for (int i = 0; i < schema->count; i++)
        is_known &= !is_open(&schema->columns[i]);
    *out = NULL;
    if (is_known || parts->count < 2)
        return FL_OK;
    fl_first_rows *self = fl_arena_new(arena, 1, sizeof *self + (size_t)parts->count * sizeof(atomic_bool));
    fl_type *types = fl_arena_new(arena, (size_t)schema->count, sizeof *types);
    if (!self || !types)
        return fl_fail_memory(err);
    *self = (fl_first_rows){ schema, types, -1 };
    *out = self;
    return FL_OK;
}

static fl_status compare(const fl_effect *effect, fl_error *err)
{
    const comparison *row = (const comparison *)effect;
    fl_first_rows *self = row->owner;
    if (atomic_load(&self->is_compared[row->part]))
        return FL_OK;
    self->first_part = self->first_part < 0 ? row->part : self->first_part;
    for (int i = 0; i < self->schema->count; i++) {
        const fl_type *own = &row->types[i], *first = &self->types[i];
        if (row->part == self->first_part)
            self->types[i] = *own;
        else if (is_open(&self->schema->columns[i]) && tells_type(own) && tells_type(first) &&
                 (own->dtype != first->dtype || own->rank != first->rank))
            return fl_fail(err, FL_ERR_JOB,
                           "concat: column '%s' is %s in job %d but %s in job %d; make them agree with "
                           "type_cast or reshape",
                           self->schema->columns[i].name, fl_type_text(first).text, self->first_part,
                           fl_type_text(own).text, row->part);
    }
    atomic_store(&self->is_compared[row->part], true);
    return FL_OK;
}

fl_status fl_first_rows_note(fl_first_rows *self, int part, const fl_row *row, fl_effects *effects,
                             fl_error *err)
{
    if (!self || atomic_load(&self->is_compared[part]) || row->count != self->schema->count)
        return FL_OK;
    comparison *noted = malloc(sizeof *noted + (size_t)row->count * sizeof(fl_type));
    if (!noted)
        return fl_fail_memory(err);
    *noted = (comparison){ { .run = compare }, self, part };
    for (int i = 0; i < row->count; i++)
        noted->types[i] = row->columns[i].type;
    fl_effects_add(effects, &noted->effect);
    return FL_OK;
}
