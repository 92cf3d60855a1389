#include "model/op.h"

fl_status fl_bind_input(fl_binding *binding, const char *name, fl_error *err)
{
    fl_arena *arena = &binding->environment->arena;
    int slot, count = binding->in.count;
    fl_status status = fl_schema_find(binding->row, name, &slot, err);
    if (status != FL_OK)
        return status;
    if (fl_schema_slot(&binding->in, name) >= 0)
        return fl_fail(err, FL_ERR_JOB, "the column '%s' is named twice", name);
    int *slots = fl_arena_new(arena, (size_t)count + 1, sizeof *slots);
    if (!slots)
        return fl_fail_memory(err);
    for (int i = 0; i <= count; i++)
        slots[i] = i < count ? binding->slots[i] : slot;
    binding->slots = slots;
    const fl_column *column = &binding->row->columns[slot];
    status = fl_schema_add_like(&binding->in, arena, column->name, column, err);
    return status == FL_OK ? fl_schema_add_like(&binding->out, arena, column->name, column, err) : status;
}

static fl_status bind_part(fl_binding *binding, int *slot, fl_error *err)
{
    const char *name = binding->row->columns[*slot].name;
    fl_status status = fl_schema_slot(&binding->in, name) < 0 ? fl_bind_input(binding, name, err) : FL_OK;
    *slot = fl_schema_slot(&binding->in, name);
    return status;
}

fl_status fl_bind_group(fl_binding *binding, fl_group *group, fl_error *err)
{
    fl_status status = bind_part(binding, &group->values, err);
    for (int level = 0; level < group->depth && status == FL_OK; level++)
        status = bind_part(binding, &group->offsets[level], err);
    return status == FL_OK && group->validity >= 0 ? bind_part(binding, &group->validity, err) : status;
}
