/* The public functions for one path or URL. */
#include <stdlib.h>
#include <string.h>

#include "model/url_secrets.h"
#include "storage/access.h"

fl_status fl_public_name(const char *path, char **name, fl_error *err)
{
    fl_arena arena = { 0 };
    path = fl_url_conceal(path, &arena);
    *name = path ? strdup(path) : NULL;
    fl_arena_free(&arena);
    return *name ? FL_OK : fl_fail_memory(err);
}

fl_status fl_load_file(const char *path, size_t limit, char **bytes, size_t *size, fl_error *err)
{
    fl_environment environment = { 0 };
    char *text = NULL;
    *bytes = NULL;
    *size = 0;
    path = fl_url_conceal(path, &environment.arena);
    fl_status status =
        path ? fl_load_text((fl_path){ &environment, path }, limit, &environment.arena, &text, size, err)
             : fl_fail_memory(err);
    if (status == FL_OK && (*bytes = malloc(*size + 1)))
        memcpy(*bytes, text, *size + 1);
    else if (status == FL_OK)
        status = fl_fail_memory(err);
    else if (path)
        fl_error_prefix(err, "cannot read '%s'", path);
    fl_environment_free(&environment);
    return status;
}

fl_status fl_save_file(const char *path, const void *bytes, size_t size, fl_error *err)
{
    fl_environment environment = { 0 };
    path = fl_url_conceal(path, &environment.arena);
    fl_status status =
        path ? fl_cannot("write", path,
                         fl_put(path, &(struct iovec){ (void *)bytes, size }, 1, &environment, err), err)
             : fl_fail_memory(err);
    fl_environment_free(&environment);
    return status;
}
