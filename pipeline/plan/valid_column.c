#include "pipeline/plan/valid_column.h"

#include <string.h>

#include "pipeline/stages/map.h"

extern const fl_def fl_op_project;

static fl_status project(const fl_schema *onto, const char *where, fl_environment *environment,
                         fl_source **top, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    const char **names = fl_arena_new(arena, (size_t)onto->count, sizeof *names);
    fl_texts *columns = fl_arena_new(arena, 1, sizeof *columns);
    fl_node *node = fl_arena_new(arena, 1, sizeof *node);
    if (!names || !columns || !node)
        return fl_fail_memory(err);
    for (int i = 0; i < onto->count; i++)
        names[i] = fl_arena_text(arena, onto->columns[i].name, strlen(onto->columns[i].name));
    if (arena->failed)
        return fl_fail_memory(err);
    *columns = (fl_texts){ .count = onto->count, .values = names };
    *node = (fl_node){ &fl_op_project, columns, .where = where };
    fl_map *map;
    fl_status status = fl_map_open((fl_nodes){ 1, node }, *top, environment, &map, err);
    if (status == FL_OK)
        *top = &map->source;
    return status;
}

fl_status fl_valid_column_place(fl_nodes cached, int first, const fl_schema *reader,
                                fl_environment *environment, fl_source **top, fl_error *err)
{
    if (first >= cached.count)
        return FL_OK;
    const fl_schema *given = &(*top)->schema;
    const fl_column *valid = &given->columns[given->count - 1];
    fl_nodes later = { cached.count - first, cached.nodes + first };
    fl_chain before, written;
    fl_environment aside = fl_environment_aside(environment);
    fl_status status = fl_chain_bind(&before, (fl_nodes){ first, cached.nodes }, reader, NULL, &aside, err);
    if (status == FL_OK)
        status = fl_schema_add(&before.schema, &aside.arena, valid->name, &valid->type, err);
    if (status == FL_OK)
        status = fl_chain_bind(&written, later, &before.schema, NULL, &aside, err);
    if (status == FL_OK && (written.schema.count != given->count ||
                            strcmp(written.schema.columns[given->count - 1].name, valid->name) != 0))
        status = project(&written.schema, later.nodes->where, environment, top, err);
    fl_environment_free(&aside);
    return status;
}
