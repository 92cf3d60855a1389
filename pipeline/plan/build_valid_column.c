/*
 * A shard's column `valid`. Ops that are written after the shard may have moved beneath it with a cache, and
 * the column then goes where those would have left it, or is dropped as they would have dropped it.
 */
#include <string.h>

#include "pipeline/plan/builder.h"
#include "pipeline/stages/map.h"

extern const fl_def fl_op_project;

static fl_status project(fl_builder *b, const fl_schema *onto, const char *where)
{
    fl_arena *arena = b->arena;
    const char **names = fl_arena_new(arena, (size_t)onto->count, sizeof *names);
    fl_texts *columns = fl_arena_new(arena, 1, sizeof *columns);
    fl_node *node = fl_arena_new(arena, 1, sizeof *node);
    for (int i = 0; names && i < onto->count; i++)
        names[i] = fl_arena_text(arena, onto->columns[i].name, strlen(onto->columns[i].name));
    if (!columns || !node || arena->failed)
        return fl_fail_memory(b->err);
    *columns = (fl_texts){ .count = onto->count, .values = names };
    *node = (fl_node){ &fl_op_project, columns, .where = where };
    fl_map *map;
    fl_status status =
        fl_map_open((fl_nodes){ 1, node }, b->sources.top, &b->plan->environment, &map, b->err);
    if (status == FL_OK)
        b->sources.top = &map->source;
    return status;
}

/* The cached ops from `first` on are written after the shard. */
static fl_status follow_ops(fl_builder *b, int first)
{
    fl_nodes cached = b->layout.cached_ops;
    const fl_schema *given = &b->sources.top->schema;
    const fl_column *valid = &given->columns[given->count - 1];
    fl_nodes later = { cached.count - first, cached.nodes + first };
    fl_chain before, written;
    fl_environment aside = fl_environment_aside(&b->plan->environment);
    fl_status status =
        fl_chain_bind(&before, (fl_nodes){ first, cached.nodes }, &b->read, NULL, &aside, b->err);
    if (status == FL_OK)
        status = fl_schema_add(&before.schema, &aside.arena, valid->name, &valid->type, b->err);
    if (status == FL_OK)
        status = fl_chain_bind(&written, later, &before.schema, NULL, &aside, b->err);
    if (status == FL_OK && (written.schema.count != given->count ||
                            strcmp(written.schema.columns[given->count - 1].name, valid->name) != 0))
        status = project(b, &written.schema, later.nodes->where);
    fl_environment_free(&aside);
    return status;
}

fl_status fl_build_valid_column(fl_builder *b, const fl_stage *shard)
{
    fl_status status = shard->node.def->order->mark_padding(&b->sources.top, b->arena, b->err);
    if (status == FL_OK && shard->ops_before < b->layout.cached_ops.count)
        status = follow_ops(b, shard->ops_before);
    if (!b->is_nested)
        b->plan->last_step->columns = b->sources.top->schema;
    return status;
}
