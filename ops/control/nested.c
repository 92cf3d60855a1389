#include "ops/control/nested.h"

#include <string.h>

fl_status fl_nested_bind(fl_chain *chain, fl_nodes stages, const fl_schema *schema, fl_binding *binding,
                         fl_error *err)
{
    const char *column = binding->node->column ? binding->node->column : binding->default_column;
    fl_status status = fl_chain_bind(chain, stages, schema, column, binding->environment, err);
    binding->drops |= chain->drops;
    binding->moves_pixels |= chain->moves_pixels;
    binding->amends |= chain->amends;
    binding->takes_pending = true;
    return status;
}

fl_status fl_nested_set_outputs(fl_binding *binding, const fl_schema *schema, fl_error *err)
{
    fl_column *columns = fl_arena_new(&binding->environment->arena, (size_t)schema->count, sizeof *columns);
    if (!columns)
        return fl_fail_memory(err);
    memcpy(columns, schema->columns, (size_t)schema->count * sizeof *columns);
    binding->out = *schema;
    binding->out.columns = columns;
    return FL_OK;
}

static void widen_pixels(fl_column *column, fl_column other)
{
    if (column->pixels.range != other.pixels.range)
        column->pixels.range = FL_RANGE_UNKNOWN;
    column->pixels.is_channels_first &= other.pixels.is_channels_first;
    if (column->pixels.original != other.pixels.original) {
        fl_column_lose_original(column);
        fl_column_lose_original(&other);
    }
}

bool fl_nested_widen_outputs(fl_binding *binding, const fl_schema *other)
{
    if (other->count != binding->out.count)
        return false;
    for (int i = 0; i < other->count; i++) {
        fl_column *column = &binding->out.columns[i];
        if (strcmp(column->name, other->columns[i].name) != 0)
            return false;
        column->type = fl_type_either(&column->type, &other->columns[i].type);
        if (column->lineage != other->columns[i].lineage)
            column->lineage = NULL;
        widen_pixels(column, other->columns[i]);
        if (other->columns[i].annotation.kind)
            column->annotation = other->columns[i].annotation;
    }
    return true;
}
