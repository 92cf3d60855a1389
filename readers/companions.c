#include "readers/companions.h"

#include <string.h>

#include "storage/access.h"

fl_status fl_companion_read(const char *path, fl_arena *arena, char **text, size_t *length, fl_error *err)
{
    const fl_path where = { .name = path };
    fl_object_info info;
    *text = NULL;
    fl_status status = fl_stat_optional(where, &info, err);
    if (info.kind != FL_OBJECT_FILE)
        return status;
    status = fl_load_text(where, FL_MAX_DOCUMENT_BYTES + 1, arena, text, length, err);
    if (status != FL_OK)
        *text = NULL;
    return fl_cannot("read", path, status, err);
}

/* `fault` is set if it looks like a companion with that key, and is no JSON. */
static fl_status load(const char *path, const char *key, fl_arena *arena, const fl_value **out,
                      fl_error *fault, fl_error *err)
{
    char *text;
    size_t length;
    fl_status status = fl_companion_read(path, arena, &text, &length, err);
    fl_value *root;
    *out = NULL;
    if (!text)
        return status;
    bool seems_ours = strstr(text, "\"version\"") && strstr(text, key);
    if (fl_value_parse(arena, path, text, length, &root, seems_ours ? fault : NULL) != FL_OK)
        return FL_OK;
    const fl_value *stated = fl_value_get(root, "version");
    double version;
    if (stated && fl_value_is_scalar(stated) &&
        fl_value_as_float(&(fl_value){ FL_VALUE_PLAIN, .text = stated->text }, &version) &&
        version == FL_COMPANION_VERSION)
        *out = fl_value_get(root, key);
    return FL_OK;
}

fl_status fl_companion_load(const char *path, const char *key, fl_arena *arena, const fl_value **out,
                            fl_error *err)
{
    return load(path, key, arena, out, NULL, err);
}

fl_status fl_classes_load(const char *path, fl_environment *environment, const char *const **classes,
                          int *count, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    const fl_value *list;
    fl_error fault = { "" };
    fl_status status = load(path, "classes", arena, &list, &fault, err);
    if (*fault.message)
        fl_warn(environment, "%s; until that is corrected, the classes have no names", fault.message);
    if (!list || list->kind != FL_VALUE_LIST || list->count == 0)
        return status;
    const char **names = fl_arena_new(arena, (size_t)list->count, sizeof *names);
    if (!names)
        return fl_fail_memory(err);
    *classes = names;
    *count = list->count;
    FL_EACH (name, list)
        *names++ = fl_value_is_scalar(name) ? name->text : NULL;
    return FL_OK;
}
