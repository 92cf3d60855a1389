/* The way into a group, for columns that a program's function has made. */
#include <string.h>

#include "base/numbers.h"
#include "model/op.h"

typedef struct nest_params {
    fl_texts columns;
} nest_params;

typedef struct nest {
    const fl_schema *schema;
    int count;
    fl_group groups[];
} nest;

/* Returns the child's slot, or -1 if the row has no such column. */
static int adopt(fl_schema *schema, const char *name, int parent, fl_column_role role)
{
    int slot = name ? fl_schema_slot(schema, name) : -1;
    if (slot >= 0) {
        fl_column *child = &schema->columns[slot];
        child->role = role;
        child->parent = schema->columns[parent].name;
        child->is_detachable = false;
        child->lineage = NULL; /* So that whatever reads it waits for apply() to check it. */
    }
    return slot;
}

static fl_status gather(fl_schema *schema, const char *name, fl_arena *arena, fl_group *out, fl_error *err)
{
    int values;
    fl_status status = fl_schema_find(schema, name, &values, err);
    if (status != FL_OK)
        return status;
    for (int level = 0, slot = values; level < FL_MAX_DEPTH && slot >= 0; level++)
        slot = adopt(schema, fl_offsets_name(arena, name, level), slot, FL_COLUMN_OFFSETS);
    adopt(schema, fl_validity_name(arena, name), values, FL_COLUMN_VALIDITY);
    *out = fl_schema_group(schema, values);
    if (arena->failed)
        return fl_fail_memory(err);
    if (out->depth == 0 && out->validity < 0)
        return fl_fail(err, FL_ERR_JOB, "there is no column '%s_offsets' or '%s_valid'; give one of them",
                       name, name);
    return FL_OK;
}

static fl_status nest_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fl_texts *names = &((const nest_params *)params)->columns;
    fl_arena *arena = &binding->environment->arena;
    nest *self = fl_arena_new(arena, 1, sizeof *self + (size_t)names->count * sizeof *self->groups);
    if (!self)
        return fl_fail_memory(err);
    binding->state = self;
    self->schema = &binding->out;
    fl_status status = FL_OK;
    for (; self->count < names->count && status == FL_OK; self->count++)
        status = gather(&binding->out, names->values[self->count], arena, &self->groups[self->count], err);
    return status;
}

static fl_status nest_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const nest *self = state;
    for (const fl_group *group = self->groups; group < self->groups + self->count; group++) {
        const char *name = self->schema->columns[group->values].name;
        const fl_type *validity = &in[FL_MAX(group->validity, 0)].type;
        if (group->validity >= 0 &&
            (validity->dtype != FL_BOOL || validity->rank != self->schema->batch_rank))
            return fl_fail(&context->error, FL_ERR_DATA,
                           "column '%s_valid' is %s; give one bool for each row", name,
                           fl_type_text(validity).text);
        if (!fl_group_is_sound(group, in))
            return fl_fail(&context->error, FL_ERR_DATA,
                           "column '%s' is %s, which its offsets do not divide; they must be int64, and rise "
                           "from 0 to the number of items that they divide",
                           name, fl_type_text(&in[group->values].type).text);
    }
    memcpy(out, in, (size_t)self->schema->count * sizeof *in);
    return FL_OK;
}

const fl_def fl_op_nest = {
    .name = "nest",
    .summary =
        "Make nested columns of plain ones, with those named NAME_offsets, NAME_offsets2 and so on, and "
        "NAME_valid.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, nest_params, columns, .required = true, .min_count = 1,
                     .max_count = FL_MAX_COLUMNS, .help = "The columns that hold the values."),
            { 0 },
        },
    .bind = nest_bind,
    .apply = nest_apply,
    .inputs = FL_OWN_COLUMNS,
    .moves_only = true,
};
