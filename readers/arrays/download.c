#include "readers/arrays/download.h"

const fl_param fl_download_param_table[] = {
    FL_PARAM(PATH, fl_download_params, path, .required = true,
             .help = "The folder that holds the dataset's files."),
    FL_PARAM(CHOICE, fl_download_params, usage, .preset = "all",
             .choices = (const char *const[]){ "all", "train", "test", NULL },
             .help = "Which part to read. It must be given if the folder has both. 'all' reads the parts "
                     "that are there, in "
                     "the order of their files' names."),
    { 0 },
};

fl_status fl_check_both_parts(const fl_download *download, fl_error *err)
{
    if (download->states_usage)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "'%s' has both training and test rows; set `usage` to 'train' or 'test', or to 'all' to read "
        "them together",
        download->params->path);
}

fl_status fl_download_open(const fl_download_kind *kind, const fl_download_params *params,
                           fl_environment *environment, fl_source **out, fl_error *err)
{
    fl_download *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (fl_download){ fl_array_source_empty(), kind, params, .environment = environment };
    self->states_usage = fl_node_states(fl_node_with_params(environment->job, params), "usage");
    *out = &self->array.source;
    fl_status status = fl_root_open(&self->root, params->path, "path", environment, err);
    if (status == FL_OK)
        status = kind->add_files(self, err);
    /* A search that failed explains why a file seemed to be missing. */
    if (self->status != FL_OK)
        return fl_fail_with(err, self->status, &self->failure);
    return environment->arena.failed ? fl_fail_memory(err) : status;
}

const char *fl_download_find(fl_download *download, const char *name)
{
    static const char *const endings[] = { "", ".gz" };
    for (const char *const *folder = download->kind->folders; *folder; folder++) {
        for (size_t i = 0; i < FL_COUNT_OF(endings); i++) {
            const char *path = fl_arena_printf(&download->environment->arena, "%s%s%s%s",
                                               download->root.prefix, *folder, name, endings[i]);
            fl_object_info info = { 0 };
            if (download->status == FL_OK)
                download->status = path ? fl_stat_optional((fl_path){ download->environment, path }, &info,
                                                           &download->failure)
                                        : fl_fail_memory(&download->failure);
            if (info.kind == FL_OBJECT_FILE || info.kind == FL_OBJECT_SPECIAL)
                return path;
        }
    }
    return NULL;
}

fl_claim fl_download_claim(fl_detection *detection, const fl_match *file, const char *pattern)
{
    return file->depth > 0 && fl_is_named(detection, file->path, pattern) ? FL_CLAIM_BY_NAME : FL_CLAIM_NONE;
}

void fl_download_configure(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    fl_value_add_text(arena, detection->parameters, "path", detection->folder);
    if (detection->splits != FL_SPLITS_ONE)
        fl_value_add_text(arena, detection->parameters, "usage",
                          detection->splits == FL_SPLITS_ALL ? "all" : "train");
    fl_value_add_bool(arena, detection->result, "takes_usage", true);
}
