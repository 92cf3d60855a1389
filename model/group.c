#include "model/group.h"

#include <string.h>

#include "base/names.h"
#include "base/numbers.h"

int fl_schema_child(const fl_schema *schema, const char *parent, fl_column_role role)
{
    for (int i = 0; i < schema->count; i++)
        if (schema->columns[i].role == role && fl_same_name(schema->columns[i].parent, parent))
            return i;
    return -1;
}

bool fl_column_follows(const fl_column *column, const char *parent)
{
    return column->role && !column->is_detachable && fl_same_name(column->parent, parent);
}

fl_group fl_schema_group(const fl_schema *schema, int slot)
{
    const fl_column *columns = schema->columns;
    fl_group group = { slot, .validity = fl_schema_child(schema, columns[slot].name, FL_COLUMN_VALIDITY) };
    while (group.depth < FL_MAX_DEPTH && !columns[group.values].role &&
           (slot = fl_schema_child(schema, columns[slot].name, FL_COLUMN_OFFSETS)) >= 0)
        group.offsets[group.depth++] = slot;
    return group;
}

fl_group fl_schema_firm_group(const fl_schema *schema, int slot)
{
    fl_group group = fl_schema_group(schema, slot);
    group.depth -= group.depth > 0 && schema->columns[fl_group_top(&group)].is_detachable;
    return group;
}

const char *fl_offsets_name(fl_arena *arena, const char *name, int level)
{
    return level == 0 ? fl_arena_printf(arena, "%s_offsets", name)
                      : fl_arena_printf(arena, "%s_offsets%d", name, level + 1);
}

const char *fl_validity_name(fl_arena *arena, const char *name)
{
    return fl_arena_printf(arena, "%s_valid", name);
}

static fl_status add_child(fl_schema *schema, fl_arena *arena, const fl_column *child, fl_error *err)
{
    return child->name ? fl_schema_add_like(schema, arena, child->name, child, err) : fl_fail_memory(err);
}

fl_status fl_schema_add_offsets(fl_schema *schema, fl_arena *arena, int slot, int64_t lists, fl_error *err)
{
    const fl_group group = fl_schema_group(schema, slot);
    const char *name = schema->columns[slot].name;
    if (group.depth == FL_MAX_DEPTH)
        return fl_fail(err, FL_ERR_JOB, "column '%s' would pass the limit of %d levels of lists", name,
                       FL_MAX_DEPTH);
    fl_column offsets = {
        .name = fl_offsets_name(arena, name, group.depth),
        .type = { FL_I64, 1, { lists == FL_ANY_SIZE ? lists : lists + 1 } },
        .role = FL_COLUMN_OFFSETS,
        .parent = schema->columns[fl_group_top(&group)].name,
    };
    return add_child(schema, arena, &offsets, err);
}

fl_status fl_schema_add_validity(fl_schema *schema, fl_arena *arena, int slot, fl_error *err)
{
    const char *name = schema->columns[slot].name;
    fl_column validity = {
        fl_validity_name(arena, name), { FL_BOOL }, .role = FL_COLUMN_VALIDITY, .parent = name
    };
    return add_child(schema, arena, &validity, err);
}

static bool is_stray(const fl_schema *schema, const fl_column *column)
{
    bool is_offsets = column->role == FL_COLUMN_OFFSETS;
    int parent = fl_schema_slot(schema, column->parent);
    const fl_type *type = &column->type;
    return parent < 0 || (type->dtype != FL_ANY_DTYPE && type->dtype != (is_offsets ? FL_I64 : FL_BOOL)) ||
           (is_offsets && type->rank != 1 && type->rank != FL_ANY_RANK);
}

void fl_schema_detach_strays(fl_schema *schema)
{
    for (fl_column *column = schema->columns; column < schema->columns + schema->count; column++) {
        /* Detached offsets take the levels above them along. */
        for (int slot = column->role && is_stray(schema, column) ? (int)(column - schema->columns) : -1;
             slot >= 0; slot = fl_schema_child(schema, schema->columns[slot].name, FL_COLUMN_OFFSETS))
            schema->columns[slot].role = FL_COLUMN_VALUES;
    }
}

static bool divides(const fl_tensor *offsets, int64_t count)
{
    const int64_t *starts = offsets->data;
    int64_t lists = offsets->type.shape[0] - 1;
    bool rises = offsets->type.dtype == FL_I64 && offsets->type.rank == 1 && lists >= 0 && starts[0] == 0;
    for (int64_t i = 0; rises && i < lists; i++)
        rises = starts[i] <= starts[i + 1];
    return rises && starts[lists] == count;
}

bool fl_group_is_sound(const fl_group *group, const fl_tensor *row)
{
    bool is_sound = (group->depth == 0 || row[group->values].type.rank > 0) &&
                    (group->validity < 0 || row[group->validity].type.dtype == FL_BOOL);
    for (int level = 0; is_sound && level < group->depth; level++)
        is_sound = divides(&row[group->offsets[level]], fl_group_count(group, row, level));
    return is_sound;
}

bool fl_group_take_list(const fl_group *group, const fl_tensor *row, int64_t index, fl_arena *scratch,
                        fl_tensor *out)
{
    const int64_t *starts = row[fl_group_top(group)].data;
    int64_t first = starts[index], end = starts[index + 1];
    for (int level = group->depth - 1; level-- > 0;) {
        fl_tensor *offsets = &out[group->offsets[level]];
        *offsets = fl_tensor_span(&row[group->offsets[level]], first, end + 1);
        starts = offsets->data;
        int64_t *from_zero = offsets->data = fl_arena_alloc(scratch, offsets->size);
        if (!from_zero)
            return false;
        for (int64_t i = 0; i <= end - first; i++)
            from_zero[i] = starts[i] - starts[0];
        end = starts[end - first];
        first = starts[0];
    }
    out[group->values] = fl_tensor_span(&row[group->values], first, end);
    return true;
}
