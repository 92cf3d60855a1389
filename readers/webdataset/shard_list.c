#include "readers/webdataset/shard_list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/json.h"
#include "model/url_secrets.h"
#include "readers/webdataset/energon.h"
#include "storage/glob.h"

static bool add_pattern(fl_shard_list *list, const char *pattern, fl_arena *arena)
{
    const char **values =
        fl_arena_grow(arena, (void *)list->patterns.values, (size_t)list->patterns.count, sizeof *values);
    if (!values || !pattern)
        return false;
    values[list->patterns.count++] = pattern;
    list->patterns.values = values;
    return true;
}

static int64_t count_in(const fl_json *entry, const char *key)
{
    const fl_json *value = fl_json_find(entry, key);
    bool is_negative;
    uint64_t number;
    return value && fl_json_integer(value->text, &is_negative, &number) && !is_negative && number <= INT64_MAX
               ? (int64_t)number
               : -1;
}

/* NULL if there is no such text. */
static const char *text_in(const fl_json *entry, const char *key, fl_arena *arena)
{
    const fl_json *value = fl_json_find(entry, key);
    return value && value->kind == FL_JSON_STRING && fl_span_size(value->text) > 0
               ? fl_arena_text(arena, (const char *)value->text.next, fl_span_size(value->text))
               : NULL;
}

/* `name` as seen from the folder of `file`. */
static const char *beside(const char *file, const char *name, const char *ending, fl_arena *arena)
{
    int folder = fl_is_absolute(name) ? 0 : (int)(basename(file) - file);
    const char *path = fl_arena_printf(arena, "%.*s%s%s", folder, file, name, ending);
    return path ? fl_url_conceal(path, arena) : NULL;
}

static fl_status add_listed(const char *path, const fl_json *root, fl_arena *arena, fl_shard_list *out,
                            fl_error *err)
{
    const fl_json *shards = fl_json_find(root, "shardlist");
    if (!shards || shards->kind != FL_JSON_LIST || shards->count == 0 || fl_json_find(root, "datasets"))
        return fl_fail(err, FL_ERR_DATA,
                       "it is no wids index with all its shards in a `shardlist`; name the archives");
    const char *base = text_in(root, "base", arena);
    base = base ? beside(path, base, base[strlen(base) - 1] == '/' ? "" : "/", arena) : path;
    for (const fl_json *entry = shards->first; entry; entry = entry->next) {
        const char *url = text_in(entry, "url", arena);
        fl_listed_shard *listed = fl_arena_grow(arena, out->listed, out->listed_count, sizeof *listed);
        if (arena->failed || !base || !listed)
            return fl_fail_memory(err);
        if (!url)
            return fl_fail(err, FL_ERR_DATA, "one of its shards has no `url`");
        url = beside(base, url, "", arena);
        if (!add_pattern(out, url, arena))
            return fl_fail_memory(err);
        (out->listed = listed)[out->listed_count++] =
            (fl_listed_shard){ url, path, count_in(entry, "filesize") };
    }
    return FL_OK;
}

static fl_status add_list(const char *path, fl_environment *environment, fl_shard_list *out, fl_error *err)
{
    fl_arena scratch = { 0 };
    char *text;
    size_t length;
    const fl_json *root;
    fl_status status =
        fl_load_text((fl_path){ environment, path }, FL_MAX_DOCUMENT_BYTES, &scratch, &text, &length, err);
    if (status == FL_OK)
        status =
            length < FL_MAX_DOCUMENT_BYTES
                ? fl_json_parse((fl_span){ (uint8_t *)text, (uint8_t *)text + length }, &scratch, &root, err)
                : fl_fail(err, FL_ERR_DATA, "it is beyond the limit of 64 MiB");
    if (status == FL_OK)
        status = add_listed(path, root, &environment->arena, out, err);
    fl_arena_free(&scratch);
    return fl_cannot("read", path, status, err);
}

static fl_status add_split(const char *path, fl_environment *environment, fl_shard_list *out, fl_error *err)
{
    fl_energon_split split;
    fl_status status = fl_energon_read(path, out->split, environment, &split, err);
    if (status != FL_OK)
        return status;
    out->has_splits = true;
    for (size_t i = 0; i < split.shards.count; i++)
        add_pattern(out, split.shards.items[i].path, &environment->arena);
    for (size_t i = 0; i < split.excluded.count; i++)
        fl_matches_add(&out->excluded, split.excluded.items[i], &environment->arena);
    if (split.excluded.count > 0)
        fl_warn(environment,
                "'%s' excludes %zu of the samples, which are bad rows here; `on_error: skip` leaves them out",
                path, split.excluded.count);
    return environment->arena.failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status add_name(const char *name, fl_environment *environment, fl_shard_list *out, fl_error *err)
{
    if (fl_is_energon_file(name))
        return add_split(name, environment, out, err);
    const char *extension = strrchr(name, '.');
    if (!extension || strcmp(extension, ".json") != 0 ||
        strncmp(name, FL_PIPE_PREFIX, strlen(FL_PIPE_PREFIX)) == 0)
        return add_pattern(out, name, &environment->arena) ? FL_OK : fl_fail_memory(err);
    fl_matches lists = { 0 };
    fl_status status = fl_glob(name, environment, &lists, err);
    for (size_t i = 0; i < lists.count && status == FL_OK; i++)
        status = add_list(lists.items[i].path, environment, out, err);
    return status;
}

/* Not within brackets, where an IPv6 address has them. */
static const char *find_separator(const char *text)
{
    for (int depth = 0; *text && (depth > 0 || strncmp(text, "::", 2) != 0); text++)
        depth += (*text == '[') - (*text == ']' && depth > 0);
    return text;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const fl_listed_shard *)a)->path, ((const fl_listed_shard *)b)->path);
}

fl_status fl_shard_list_read(fl_texts files, const char *split, fl_environment *environment,
                             fl_shard_list *out, fl_error *err)
{
    fl_status status = FL_OK;
    *out = (fl_shard_list){ .split = split };
    for (int i = 0; i < files.count; i++) {
        const char *rest = files.values[i];
        bool is_joined = *find_separator(rest) && fl_is_missing((fl_path){ environment, rest }, NULL);
        for (const char *end = NULL; status == FL_OK && (!end || *end);
             rest = end + (*end ? strlen("::") : 0)) {
            end = is_joined ? find_separator(rest) : rest + strlen(rest);
            const char *name = fl_arena_text(&environment->arena, rest, (size_t)(end - rest));
            status = name ? add_name(name, environment, out, err) : fl_fail_memory(err);
        }
    }
    if (status == FL_OK && split && !out->has_splits)
        return fl_fail(err, FL_ERR_JOB,
                       "`split` is for an Energon dataset; give its .nv-meta/split.yaml as `files`");
    fl_matches_sort(&out->excluded);
    if (out->listed_count > 0)
        qsort(out->listed, out->listed_count, sizeof *out->listed, by_path);
    return status;
}

static const fl_listed_shard *find_listed(const fl_shard_list *list, const fl_record_file *file)
{
    return list->listed ? bsearch(&(fl_listed_shard){ file->object->path }, list->listed, list->listed_count,
                                  sizeof *list->listed, by_path)
                        : NULL;
}

fl_status fl_shard_list_check(const fl_shard_list *list, const fl_record_files *files, fl_error *err)
{
    for (const fl_record_file *file = files->files; file < files->files + files->count; file++) {
        const fl_listed_shard *listed = find_listed(list, file);
        if (listed && listed->size >= 0 && listed->size != file->object->stamp.size)
            return fl_fail(err, FL_ERR_IO,
                           "'%s' has %" PRId64 " bytes, and '%s' says %" PRId64
                           "; fetch it again, or name the archives themselves",
                           listed->path, file->object->stamp.size, listed->list, listed->size);
    }
    return FL_OK;
}
