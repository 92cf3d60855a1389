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
