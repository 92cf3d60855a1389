/* A job as JSON, written from its checked nodes so that every value has its parameter's type. */
#include <float.h>

#include "pipeline/job/nodes.h"

static void add_node(fl_arena *arena, fl_value *parent, const char *key, const fl_node *node);

static void add_children(fl_arena *arena, fl_value *map, const fl_param *param, fl_nodes children)
{
    if (param->kind == FL_KIND_STAGE) {
        if (children.count > 0)
            add_node(arena, map, param->name, children.nodes);
        return;
    }
    if (param->kind == FL_KIND_OUTPUT && children.count == 0)
        return;
    bool is_list = param->kind == FL_KIND_STAGES || param->kind == FL_KIND_JOBS;
    fl_value *holder = fl_value_add(arena, map, param->name, is_list ? FL_VALUE_LIST : FL_VALUE_MAP);
    for (int i = 0; i < children.count; i++) {
        const fl_node *child = &children.nodes[i];
        if (param->kind == FL_KIND_STAGES)
            add_node(arena, fl_value_add(arena, holder, NULL, FL_VALUE_MAP), child->def->name, child);
        else
            add_node(arena, holder, param->kind == FL_KIND_TABLE ? child->key : child->def->name, child);
    }
}

static void add_list(fl_arena *arena, fl_value *list, fl_param_kind kind, const void *field)
{
    const fl_ints *ints = field;
    const fl_floats *floats = field;
    const fl_texts *texts = field;
    if (kind == FL_KIND_INTS)
        for (int i = 0; i < ints->count; i++)
            fl_value_add_int(arena, list, NULL, ints->values[i]);
    else if (kind == FL_KIND_FLOATS)
        for (int i = 0; i < floats->count; i++)
            fl_value_add_float(arena, list, NULL, floats->values[i], DBL_DECIMAL_DIG);
    else
        for (int i = 0; i < texts->count; i++)
            fl_value_add_text(arena, list, NULL, texts->values[i]);
}

static void add_param(fl_arena *arena, fl_value *map, const fl_param *param, const void *params)
{
    const void *field = (const char *)params + param->offset;
    if (param->kind >= FL_KIND_STAGES)
        add_children(arena, map, param, *(const fl_nodes *)field);
    else if (param->kind >= FL_KIND_INTS)
        add_list(arena, fl_value_add(arena, map, param->name, FL_VALUE_LIST), param->kind, field);
    else if (param->kind == FL_KIND_BOOL)
        fl_value_add_bool(arena, map, param->name, *(const bool *)field);
    else if (param->kind == FL_KIND_INT)
        fl_value_add_int(arena, map, param->name, *(const int64_t *)field);
    else if (param->kind == FL_KIND_FLOAT)
        fl_value_add_float(arena, map, param->name, *(const double *)field, DBL_DECIMAL_DIG);
    else if (param->kind == FL_KIND_CHOICE)
        fl_value_add_text(arena, map, param->name, param->choices[*(const int *)field]);
    else
        fl_value_add_text(arena, map, param->name, *(const char *const *)field);
}

static void add_node(fl_arena *arena, fl_value *parent, const char *key, const fl_node *node)
{
    fl_value *map = fl_value_add(arena, parent, key, FL_VALUE_MAP);
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (node->written >> (param - node->def->params) & 1)
            add_param(arena, map, param, node->params);
    if (node->column || node->columns.count > 0 || node->with_index || node->force)
        add_param(arena, map, fl_implicit_param(node->def), node);
}

fl_status fl_job_to_json(const fl_job *job, char **json, fl_error *err)
{
    *json = NULL;
    fl_arena arena = { 0 };
    fl_node root;
    fl_value holder = { .kind = FL_VALUE_LIST };
    fl_status status = fl_job_nodes(job, false, &arena, &root, err);
    if (status == FL_OK) {
        add_node(&arena, &holder, NULL, &root);
        status = fl_value_to_exact_json(&arena, holder.first, json, err);
    }
    fl_arena_free(&arena);
    return status;
}
