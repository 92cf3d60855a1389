#include "readers/arrays/download.h"

#include "model/node.h"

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

bool fl_usage_is_stated(const fl_download_params *params, const fl_environment *environment)
{
    return fl_node_states(fl_node_with_params(environment->job, params), "usage");
}

fl_status fl_check_both_parts(const fl_download_params *params, const fl_environment *environment,
                              fl_error *err)
{
    if (fl_usage_is_stated(params, environment))
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "'%s' has both training and test rows; set `usage` to 'train' or 'test', or to 'all' to read "
        "them together",
        params->path);
}

fl_status fl_download_open(const char *path, const char *const *folders, fl_environment *environment,
                           fl_download **out, fl_error *err)
{
    *out = fl_arena_new(&environment->arena, 1, sizeof **out);
    if (!*out)
        return fl_fail_memory(err);
    **out = (fl_download){ .folders = folders, .arena = &environment->arena };
    return fl_root_open(&(*out)->root, path, "path", environment, err);
}

const char *fl_download_find(const fl_download *download, const char *name)
{
    static const char *const endings[] = { "", ".gz" };
    for (const char *const *folder = download->folders; *folder; folder++) {
        for (size_t i = 0; i < FL_COUNT_OF(endings); i++) {
            const char *path = fl_arena_printf(download->arena, "%s%s%s%s", download->root.prefix, *folder,
                                               name, endings[i]);
            struct stat status;
            if (path && stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
                return path;
        }
    }
    return NULL;
}
