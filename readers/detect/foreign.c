#include "readers/detect/foreign.h"

#include "readers/detect/detection.h"

static bool claims_by_content(fl_detection *detection, const fl_def *def, const char *path)
{
    return def->detect && def->detect->noun &&
           def->detect->claim(detection, &(fl_match){ path }) == FL_CLAIM_BY_CONTENT;
}

/* NULL if it is `own`'s, or nobody's. */
static const fl_def *owner_of(fl_detection *detection, const fl_def *own, const char *path)
{
    if (claims_by_content(detection, own, path))
        return NULL;
    for (const fl_def *const *def = detection->registry; def && *def; def++)
        if (claims_by_content(detection, *def, path))
            return *def;
    return NULL;
}

void fl_blame_foreign_file(const fl_def *const *registry, const fl_def *own, const char *path, fl_error *err)
{
    fl_detection detection = { .registry = registry };
    const fl_def *owner = own ? owner_of(&detection, own, path) : NULL;
    if (owner)
        fl_error_set(err, "this is %s, which `%s` does not read; use the source `%s`", owner->detect->noun,
                     own->name, owner->name);
    fl_environment_free(&detection.environment);
}

/* The source's own message stays, since a folder may hold both kinds of data. */
static bool blame_folder(fl_detection *detection, const fl_def *own, const char *folder, fl_error *err)
{
    const fl_def *owner = fl_source_for_folder(detection, folder);
    if (!owner || owner == own || !owner->detect->noun)
        return false;
    const fl_error cause = *err;
    fl_error_set(err, "%s. The folder holds %s, which the source `%s` reads", cause.message,
                 owner->detect->noun, owner->name);
    return true;
}

/* Of several files that match a pattern, it tries those that the message names. */
static bool blame_path(fl_detection *detection, const fl_def *own, const char *path, fl_error *err)
{
    fl_object_info info;
    fl_stat((fl_path){ &detection->environment, path }, &info, &(fl_error){ 0 });
    if (info.kind == FL_OBJECT_FOLDER)
        return blame_folder(detection, own, path, err);
    fl_matches files = { 0 };
    bool may_match = info.kind == FL_OBJECT_FILE || info.kind == FL_OBJECT_MISSING;
    if (!may_match || fl_glob(path, &detection->environment, &files, &(fl_error){ 0 }) != FL_OK)
        return false;
    fl_matches_sort(&files);
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i].path;
        bool is_suspect = strstr(err->message, file) || files.count == 1;
        const fl_def *owner = is_suspect ? owner_of(detection, own, file) : NULL;
        if (!owner)
            continue;
        fl_error_set(err, "'%s' is %s, which `%s` does not read; use the source `%s`", file,
                     owner->detect->noun, own->name, owner->name);
        return true;
    }
    return false;
}

static bool blame_node(fl_detection *detection, const fl_def *own, const fl_node *node, fl_error *err)
{
    bool is_blamed = false;
    for (const fl_param *param = node->def->params; param && param->name && !is_blamed; param++) {
        const void *field = (const char *)node->params + param->offset;
        fl_texts paths = param->kind == FL_KIND_PATHS  ? *(const fl_texts *)field
                         : param->kind == FL_KIND_PATH ? (fl_texts){ 1, field }
                                                       : (fl_texts){ 0 };
        for (int i = 0; i < paths.count && paths.values[i] && !is_blamed; i++)
            is_blamed = blame_path(detection, own, paths.values[i], err);
        fl_nodes entries = fl_node_children(node, param);
        for (int i = 0; i < entries.count && !is_blamed; i++)
            is_blamed = blame_node(detection, own, &entries.nodes[i], err);
    }
    return is_blamed;
}

void fl_blame_foreign_input(const fl_def *const *registry, const fl_node *source, fl_error *err)
{
    fl_detection detection = { .registry = registry };
    if (err)
        blame_node(&detection, source->def, source, err);
    fl_environment_free(&detection.environment);
}
