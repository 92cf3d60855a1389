#include "readers/companions.h"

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

fl_status fl_companion_load(const char *path, const char *key, fl_arena *arena, const fl_value **out,
                            fl_error *err)
{
    char *text;
    size_t length;
    fl_status status = fl_companion_read(path, arena, &text, &length, err);
    fl_value *root;
    fl_error unused;
    int64_t version;
    bool is_ours = text && fl_value_parse(arena, path, text, length, &root, &unused) == FL_OK &&
                   fl_value_as_int(fl_value_get(root, "version"), &version) &&
                   version == FL_COMPANION_VERSION;
    *out = is_ours ? fl_value_get(root, key) : NULL;
    return status;
}

fl_status fl_classes_load(const char *path, fl_arena *arena, const char *const **classes, int *count,
                          fl_error *err)
{
    const fl_value *list;
    fl_status status = fl_companion_load(path, "classes", arena, &list, err);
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
