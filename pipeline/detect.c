/* What a front end may ask about paths before it has a job. */
#include <stdlib.h>

#include "model/url_secrets.h"
#include "pipeline/registry.h"
#include "readers/detect/detection.h"
#include "storage/glob.h"

static bool is_index_of_shards(fl_detection *detection)
{
    for (const fl_def *const *def = fl_registry; *def; def++)
        if ((*def)->detect &&
            (*def)->detect->claim(detection, &(fl_match){ detection->paths[0] }) == FL_CLAIM_BY_CONTENT)
            return true;
    return false;
}

static bool is_job_file(fl_detection *detection)
{
    fl_object_info info;
    return detection->path_count == 1 && fl_is_named(detection, detection->paths[0], "*.@(y?(a)ml|json)") &&
           fl_stat((fl_path){ &detection->environment, detection->paths[0] }, &info, &(fl_error){ 0 }) ==
               FL_OK &&
           info.kind != FL_OBJECT_FOLDER && (info.kind != FL_OBJECT_FILE || !is_index_of_shards(detection));
}

static bool is_container(const char *source)
{
    for (const fl_def *const *def = fl_registry; *def; def++)
        if ((*def)->detect && strcmp((*def)->name, source) == 0)
            return !(*def)->detect->configure;
    return false;
}

static fl_status add_source_of_job(const char *path, fl_arena *arena, fl_value *result, fl_error *err)
{
    fl_job *job;
    char *json = NULL;
    fl_value *root;
    fl_status status = fl_job_open(path, &job, err);
    if (status == FL_OK)
        status = fl_job_to_json(job, &json, err);
    if (status == FL_OK)
        status = fl_value_from_json(arena, json, &root, err);
    if (status == FL_OK) {
        const fl_value *source = fl_value_get(root, "source");
        fl_value_add_copy(arena, result, "source", source);
        if (is_container(source->first->key))
            fl_value_add_bool(arena, result, "has_records", true);
    }
    fl_value_add_bool(arena, result, "is_job", true);
    free(json);
    fl_job_free(job);
    return status;
}

static void add_warning(const char *message, void *user)
{
    fl_detection *detection = user;
    fl_value_add_text(&detection->environment.arena, fl_value_get(detection->result, "warnings"), NULL,
                      message);
}

fl_status fl_detect_source(const char *const *paths, int count, fl_splits splits, char **json, fl_error *err)
{
    *json = NULL;
    if (count < 1 || splits < FL_SPLITS_ALL || splits > FL_SPLITS_ONE)
        return fl_fail(err, FL_ERR_USAGE,
                       "detection needs at least one path, and one of the values of fl_splits");
    fl_detection detection = { .registry = fl_registry, paths, count, splits, .err = err };
    fl_arena *arena = &detection.environment.arena;
    const char **names = fl_arena_new(arena, (size_t)count, sizeof *names);
    for (int i = 0; names && i < count; i++)
        names = (names[i] = fl_url_conceal(paths[i], arena)) ? names : NULL;
    if (!(detection.paths = names)) {
        fl_environment_free(&detection.environment);
        return fl_fail_memory(err);
    }
    detection.result = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    if (is_job_file(&detection))
        detection.status = add_source_of_job(paths[0], arena, detection.result, err);
    else
        fl_detect(&detection);
    fl_value_add(arena, detection.result, "warnings", FL_VALUE_LIST);
    fl_deliver_warnings(&detection.environment, add_warning, &detection);
    fl_status status = arena->failed ? fl_fail_memory(err) : detection.status;
    if (status == FL_OK)
        status = fl_value_to_exact_json(arena, detection.result, json, err);
    fl_environment_free(&detection.environment);
    return status;
}

fl_status fl_check_pattern(const char *pattern, fl_error *err)
{
    fl_environment environment = { 0 };
    fl_matches files = { 0 };
    pattern = fl_url_conceal(pattern, &environment.arena);
    fl_status status = pattern ? fl_glob(pattern, &environment, &files, err) : fl_fail_memory(err);
    if (status == FL_OK && files.count > 0 && fl_url_is_web(pattern))
        status = fl_cannot("open", files.items->path,
                           fl_stat((fl_path){ &environment, files.items->path }, &(fl_object_info){ 0 }, err),
                           err);
    fl_environment_free(&environment);
    return status;
}
