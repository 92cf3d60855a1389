#include "pipeline/plan/inputs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "pipeline/registry.h"
#include "readers/detect/foreign.h"
#include "storage/spelling.h"

static fl_status add_own_snapshot(fl_plan *plan, fl_error *err)
{
    fl_snapshot *snapshot;
    fl_status status = fl_snapshot_create(&snapshot, err);
    if (status == FL_OK)
        status = fl_snapshots_add(&plan->snapshots, snapshot, &plan->environment.arena, err);
    fl_snapshot_free(snapshot);
    return status;
}

/* Patterns are respelt as they are matched. */
static void respell_paths(const fl_node *node, fl_environment *environment)
{
    for (const fl_param *param = node->def->params; param && param->name; param++) {
        const char **path = (const char **)((char *)node->params + param->offset);
        char room[PATH_MAX];
        if (param->kind == FL_KIND_PATH && *path &&
            fl_stored_spelling((fl_path){ environment, *path }, room) == room) {
            const char *copy = fl_arena_text(&environment->arena, room, strlen(room));
            *path = copy ? copy : *path;
        }
        fl_nodes entries = fl_node_children(node, param);
        for (int i = 0; i < entries.count; i++)
            respell_paths(&entries.nodes[i], environment);
    }
}

fl_status fl_plan_open_reader(fl_plan *plan, const fl_node *node, fl_source **out, fl_error *err)
{
    fl_environment *environment = &plan->environment;
    fl_opened_reader *entry = fl_arena_new(&environment->arena, 1, sizeof *entry);
    if (!entry)
        return fl_fail_memory(err);
    fl_status status = plan->reader_count < plan->snapshots.count ? FL_OK : add_own_snapshot(plan, err);
    if (status != FL_OK)
        return status;
    environment->snapshot = plan->snapshots.items[plan->reader_count++];
    environment->registry = fl_registry;
    environment->opening = node->def;
    respell_paths(node, environment);
    status = node->def->open(node->params, NULL, environment, out, err);
    /* A store that has not answered is not asked again. */
    if ((status == FL_ERR_DATA || status == FL_ERR_IO || status == FL_ERR_JOB) &&
        !environment->storage.last_outage)
        fl_blame_foreign_input(fl_registry, node, err);
    if (status != FL_OK)
        return status;
    *entry = (fl_opened_reader){ plan->readers, node, *out };
    plan->readers = entry;
    /* For a job that writes, a reader may look harder and find more columns. */
    return environment->writing || (*out)->is_in_snapshot || (*out)->sequential
               ? FL_OK
               : fl_snapshot_check(environment->snapshot, *out, err);
}

/* Such as a list, a schema or a manifest. */
static fl_status check_parameters(fl_enclosure *enclosure, const fl_node *node, fl_error *err)
{
    fl_status status = FL_OK;
    for (const fl_param *param = node->def->params; param && param->name && status == FL_OK; param++) {
        const char *const *path = (const char *const *)((const char *)node->params + param->offset);
        if (param->kind == FL_KIND_PATH && *path)
            status = fl_enclosure_check_path(enclosure, *path, err);
    }
    return status;
}

static bool overwrites_any(const fl_enclosure *enclosure)
{
    return enclosure && (enclosure->overwrites.count > 0 || overwrites_any(fl_enclosure_outer(enclosure)));
}

static fl_status check_all(const fl_plan *plan, fl_error *err)
{
    fl_enclosure *enclosure = plan->environment.enclosure;
    if (!overwrites_any(enclosure))
        return FL_OK;
    fl_status status = FL_OK;
    for (const fl_path_list *input = plan->inputs; input && status == FL_OK; input = input->next)
        status = fl_enclosure_check_path(enclosure, input->path, err);
    for (const fl_opened_reader *each = plan->readers; each && status == FL_OK; each = each->next) {
        status = check_parameters(enclosure, each->node, err);
        if (status == FL_OK && each->source->reader->check_files)
            status = each->source->reader->check_files(each->source, enclosure, err);
    }
    return status;
}

fl_status fl_inputs_check(fl_plan *plan, fl_error *err)
{
    fl_overwrites *overwrites = &plan->environment.enclosure->overwrites;
    for (const fl_path_list *output = plan->outputs; output; output = output->next)
        if (fl_overwrites_add(overwrites, AT_FDCWD, output->path,
                              fl_overwrites_name(overwrites, "writing '%s'", output->path)) != 0)
            return fl_fail_memory(err);
    fl_overwrites_sort(overwrites);
    return check_all(plan, err);
}

fl_status fl_inputs_check_again(fl_plan *plan, fl_error *err)
{
    fl_enclosure *own = plan->environment.enclosure, *current = fl_enclosure_current();
    if (!current || current == own->outer || !overwrites_any(current))
        return FL_OK;
    fl_status status = fl_enclosure_adopt(own, &plan->environment.arena, err);
    return status == FL_OK ? check_all(plan, err) : status;
}
