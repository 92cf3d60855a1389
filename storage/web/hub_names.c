#include "storage/web/hub_names.h"

#include <string.h>

#include "storage/accounts/user.h"
#include "storage/http/escapes.h"
#include "storage/http/object.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* These two kinds of revision are written with their slashes. */
static const char *end_of_revision(const char *revision)
{
    static const char *const starts[] = { "refs/convert/", "refs/pr/" };
    size_t skipped = starts_with(revision, starts[0])   ? strlen(starts[0])
                     : starts_with(revision, starts[1]) ? strlen(starts[1])
                                                        : 0;
    return strchrnul(revision + skipped, '/');
}

fl_status fl_hub_name_parse(const char *url, fl_arena *arena, fl_hub_name *name, fl_error *err)
{
    const char *owner = strstr(url, "://") + strlen("://");
    name->kind = starts_with(owner, "datasets/") ? "datasets"
                 : starts_with(owner, "spaces/") ? "spaces"
                                                 : "models";
    if (starts_with(owner, name->kind) && owner[strlen(name->kind)] == '/')
        owner += strlen(name->kind) + 1;
    const char *slash = strchrnul(owner, '/'), *end = slash + (*slash ? 1 + strcspn(slash + 1, "/@") : 0);
    const char *rest = *end == '@' ? end_of_revision(end + 1) : end;
    char *revision = *end == '@' ? fl_arena_text(arena, end + 1, (size_t)(rest - end - 1))
                                 : fl_arena_printf(arena, "main");
    rest += strspn(rest, "/");
    size_t length = strlen(rest);
    while (length > 0 && rest[length - 1] == '/')
        length--;
    name->repository = fl_arena_text(arena, owner, (size_t)(end - owner));
    name->path = fl_arena_text(arena, rest, length);
    if (arena->failed)
        return fl_fail_memory(err);
    /* Marks are looked for in the folder above a dataset, and no repository or revision starts with a dot. */
    if (slash == owner || end <= slash + 1 || slash[1] == '.' || !fl_url_decode(revision, false) ||
        !*revision || strstr(revision, "/."))
        return fl_fail(err, FL_ERR_DATA, "it names no repository, as hf://datasets/OWNER/NAME would");
    name->revision = strcmp(revision, "~parquet") == 0 ? "refs/convert/parquet" : revision;
    return FL_OK;
}

static fl_status add_entry(const fl_value *entry, fl_page *page, fl_error *err)
{
    const char *type = fl_json_member(entry, "type"), *path = fl_json_member(entry, "path");
    const fl_value *large = fl_value_get(entry, "lfs");
    const char *version = fl_json_member(large, "oid");
    int64_t size = fl_http_number(fl_json_member(entry, "size"));
    bool is_folder = type && strcmp(type, "directory") == 0;
    if (!type || !path || !*basename(path) || (!is_folder && size < 0))
        return fl_fail(err, FL_ERR_IO, "the server's listing is not the Hub's; check HF_ENDPOINT");
    fl_object_info info = { FL_OBJECT_FOLDER };
    if (!is_folder)
        info = (fl_object_info){ FL_OBJECT_FILE,
                                 fl_http_stamp(version ? version : fl_json_member(entry, "oid"), size) };
    return fl_page_add(page, fl_arena_printf(page->arena, "%s", basename(path)), info) ? FL_OK
                                                                                       : fl_fail_memory(err);
}

fl_status fl_hub_tree_parse(const char *json, size_t size, fl_page *page, fl_error *err)
{
    if (json[strspn(json, " \r\n")] != '[')
        return fl_fail(err, FL_ERR_IO, "the server answers with no listing; check HF_ENDPOINT");
    fl_arena scratch = { 0 };
    fl_value *list = NULL;
    fl_status status = fl_value_parse(&scratch, NULL, json, size, &list, NULL);
    if (status != FL_OK)
        status = status == FL_ERR_NO_MEMORY ? fl_fail_memory(err)
                                            : fl_fail(err, FL_PASSING, "the server's listing is malformed");
    for (const fl_value *entry = status == FL_OK ? list->first : NULL; entry && status == FL_OK;
         entry = entry->next)
        status = add_entry(entry, page, err);
    fl_arena_free(&scratch);
    return status;
}

const char *fl_next_link(const char *header, fl_arena *arena)
{
    for (const char *open = header, *close; open && (open = strchr(open, '<')) && (close = strchr(open, '>'));
         open = close) {
        size_t length = strcspn(close, "<");
        if (memmem(close, length, "rel=\"next\"", strlen("rel=\"next\"")) ||
            memmem(close, length, "rel=next", strlen("rel=next")))
            return fl_arena_text(arena, open + 1, (size_t)(close - open - 1));
    }
    return NULL;
}
