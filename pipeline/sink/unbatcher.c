#include "pipeline/sink/unbatcher.h"

static void free_scratch(void *self)
{
    fl_arena_free(&((fl_unbatcher *)self)->scratch);
}

fl_status fl_unbatcher_init(fl_unbatcher *self, const fl_schema *batch, fl_rows *rows, fl_error *err)
{
    if (batch->batch_rank > 1)
        return fl_fail(err, FL_ERR_JOB,
                       "it writes rows, and not batches of batches; remove the batch stages");
    fl_arena *arena = &rows->environment->arena;
    size_t count = (size_t)batch->count;
    *self = (fl_unbatcher){ batch, fl_arena_new(arena, count, sizeof *self->groups),
                            fl_arena_new(arena, count, sizeof(bool)),
                            fl_arena_new(arena, count, sizeof *self->parts) };
    rows->schema = (fl_schema){ .columns = fl_arena_new(arena, count, sizeof(fl_column)) };
    bool *is_ragged = fl_arena_new(arena, count, sizeof(bool));
    if (arena->failed)
        return fl_fail_memory(err);
    for (int slot = 0; slot < batch->count; slot++) {
        self->groups[slot] = fl_schema_group(batch, slot);
        self->is_row_level[fl_group_top(&self->groups[slot])] |= self->groups[slot].depth > 0;
    }
    for (int slot = 0; slot < batch->count; slot++) {
        if (self->is_row_level[slot])
            continue;
        is_ragged[rows->schema.count] = self->groups[slot].depth > 0;
        fl_column *column = &rows->schema.columns[rows->schema.count++];
        *column = batch->columns[slot];
        if (self->groups[slot].depth > 0 || column->role == FL_COLUMN_OFFSETS)
            column->type.shape[0] = FL_ANY_SIZE;
        else
            column->type = fl_type_of_item(column->type);
    }
    rows->is_ragged = is_ragged;
    return fl_arena_on_free(arena, free_scratch, self, err);
}

fl_status fl_unbatcher_count(const fl_unbatcher *self, const fl_row *batch, int64_t *count, fl_error *err)
{
    *count = FL_ANY_SIZE;
    for (const fl_group *group = self->groups; group < self->groups + batch->count; group++) {
        const fl_column *column = &self->batch->columns[group->values];
        const fl_type *type = &batch->columns[group->values].type;
        if (column->role == FL_COLUMN_OFFSETS)
            continue;
        int64_t own = type->rank > 0 && fl_group_is_sound(group, batch->columns)
                          ? fl_group_count(group, batch->columns, group->depth)
                          : FL_ANY_SIZE;
        if (own == FL_ANY_SIZE || (*count != FL_ANY_SIZE && own != *count))
            return fl_refuse_row(batch, err,
                                 "the column '%s' is %s, and not one row after another; remove the batch",
                                 column->name, fl_type_text(type).text);
        *count = own;
    }
    return FL_OK;
}

fl_status fl_unbatcher_row(fl_unbatcher *self, const fl_row *batch, int64_t index, fl_row *row, fl_error *err)
{
    fl_arena_reset(&self->scratch);
    for (int slot = 0; slot < batch->count; slot++) {
        if (self->groups[slot].depth == 0 && self->batch->columns[slot].role != FL_COLUMN_OFFSETS)
            self->parts[slot] = fl_tensor_item(&batch->columns[slot], index);
        else if (self->groups[slot].depth > 0 &&
                 !fl_group_take_list(&self->groups[slot], batch->columns, index, &self->scratch, self->parts))
            return fl_fail_memory(err);
    }
    *row = *batch;
    row->columns = self->parts;
    row->count = 0;
    for (int slot = 0; slot < batch->count; slot++)
        if (!self->is_row_level[slot])
            self->parts[row->count++] = self->parts[slot];
    return FL_OK;
}
