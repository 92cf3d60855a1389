#include "model/node.h"

#include <string.h>

fl_nodes fl_node_jobs(const fl_node *source)
{
    for (const fl_param *param = source->def->params; param && param->name; param++)
        if (param->kind == FL_KIND_JOBS)
            return fl_node_children(source, param);
    return (fl_nodes){ 0 };
}

bool fl_node_states(const fl_node *node, const char *name)
{
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (strcmp(param->name, name) == 0)
            return node->written >> (param - node->def->params) & 1;
    return false;
}

const fl_node *fl_node_find(const fl_node *root, bool (*matches)(const fl_node *, const void *),
                            const void *wanted)
{
    const fl_node *found = matches(root, wanted) ? root : NULL;
    for (const fl_param *param = root->def->params; !found && param && param->name; param++) {
        fl_nodes children = fl_node_children(root, param);
        for (int i = 0; !found && i < children.count; i++)
            found = fl_node_find(&children.nodes[i], matches, wanted);
    }
    return found;
}

static bool has_params(const fl_node *node, const void *params)
{
    return node->params == params;
}

const fl_node *fl_node_with_params(const fl_node *root, const void *params)
{
    return fl_node_find(root, has_params, params);
}

static bool projects_source(const fl_node *job, const void *source_params)
{
    bool projects = false;
    for (const fl_param *param = job->def->params; job->def->role == FL_ROLE_JOB && param->name; param++) {
        fl_nodes stages = param->kind == FL_KIND_STAGES ? fl_node_children(job, param) : (fl_nodes){ 0 };
        for (int i = 0; i < stages.count; i++)
            projects |= stages.nodes[i].def->projects;
    }
    return projects && fl_node_with_params(job, source_params);
}

bool fl_writes_every_column(const fl_environment *environment, const void *source_params)
{
    return environment->writing != FL_WRITES_NOTHING &&
           !fl_node_find(environment->job, projects_source, source_params);
}

const char *fl_node_function(const fl_node *node)
{
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (param->kind == FL_KIND_TEXT && strcmp(param->name, "function") == 0)
            return *(const char *const *)((const char *)node->params + param->offset);
    return NULL;
}

/* A step that is nothing but a function goes by the function's name. */
static fl_error name_of(const fl_node *node)
{
    const char *function = fl_node_function(node), *name = node->def->name;
    fl_error text;
    if (function && (node->def->declared_version || node->def->role == FL_ROLE_SOURCE))
        fl_error_set(&text, "%s", function);
    else
        fl_error_set(&text, function && node->def->drops ? "%s %s" : "%s", name, function);
    return text;
}

fl_error fl_node_subject(const fl_node *node)
{
    fl_error text = name_of(node);
    if (node->where)
        fl_error_prefix(&text, "%s", node->where);
    return text;
}

fl_error fl_node_mention(const fl_node *node)
{
    fl_error text;
    fl_error_set(&text, node->where ? "%s (%s)" : "%s", name_of(node).message, node->where);
    return text;
}
