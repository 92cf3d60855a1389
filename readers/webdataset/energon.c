#include "readers/webdataset/energon.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

#define META_FOLDER ".nv-meta/"
#define MOST_NAMES (1 << 21)
#define TRAINING "train"

/* Of the dataset's folder in the path of such a file, with its slash; -1 if it is none. */
static int root_length(const char *path)
{
    const char *name = basename(path), *extension = strrchr(name, '.');
    int length = (int)(name - path) - (int)strlen(META_FOLDER);
    bool is_one = extension && (strcmp(extension, ".yaml") == 0 || strcmp(extension, ".json") == 0) &&
                  length >= 0 && strncmp(path + length, META_FOLDER, strlen(META_FOLDER)) == 0 &&
                  (length == 0 || path[length - 1] == '/');
    return is_one ? length : -1;
}

bool fl_is_energon_file(const char *path)
{
    return root_length(path) >= 0;
}

static int by_path(const void *path, const void *match)
{
    return strcmp(path, ((const fl_match *)match)->path);
}

static bool is_among(fl_matches sorted, const char *path)
{
    return sorted.count > 0 && bsearch(path, sorted.items, sorted.count, sizeof *sorted.items, by_path);
}

bool fl_energon_excludes(fl_matches excluded, const char *archive, const char *key)
{
    char path[2 * PATH_MAX];
    return excluded.count > 0 && snprintf(path, sizeof path, "%s/%s", archive, key) > 0 &&
           is_among(excluded, path);
}

/* A list of names with braces, from the dataset's folder. */
static fl_status read_names(const char *path, const fl_value *list, fl_environment *environment,
                            fl_matches *out, fl_error *err)
{
    fl_status status = FL_OK;
    *out = (fl_matches){ 0 };
    const char *text = list ? list->text : NULL;
    if (text && *text && strcmp(text, "null") != 0 && strcmp(text, "~") != 0)
        return fl_fail(err, FL_ERR_DATA, "`%s` must be a list of names", list->key);
    for (const fl_value *name = list ? list->first : NULL; name && status == FL_OK; name = name->next)
        status = !name->text ? fl_fail(err, FL_ERR_DATA, "`%s` must be a list of names", list->key)
                 : out->count > MOST_NAMES
                     ? fl_fail(err, FL_ERR_DATA, "`%s` has more than %d names", list->key, MOST_NAMES)
                     : fl_expand_braces(name->text, environment, out, err);
    for (size_t i = 0; i < out->count && status == FL_OK; i++)
        if (!(out->items[i].path = fl_arena_printf(&environment->arena, "%.*s%s", root_length(path), path,
                                                   out->items[i].path)))
            status = fl_fail_memory(err);
    if (status == FL_OK)
        fl_matches_sort(out);
    return status;
}

/* A key may have slashes too, so each of them could end the archive's name. */
static bool lies_in(fl_matches shards, const char *sample)
{
    char archive[PATH_MAX];
    for (const char *slash = sample; (slash = strchr(slash + 1, '/'));)
        if (snprintf(archive, sizeof archive, "%.*s", (int)(slash - sample), sample) > 0 &&
            is_among(shards, archive))
            return true;
    return false;
}

static fl_status choose(const char *path, const fl_value *root, const char *name, fl_environment *environment,
                        fl_energon_split *out, fl_error *err)
{
    const fl_value *parts = fl_value_get(root, "split_parts");
    if (!parts || parts->kind != FL_VALUE_MAP)
        return fl_fail(err, FL_ERR_DATA,
                       "it has no `split_parts`; name the dataset's " META_FOLDER "split.yaml");
    fl_phrase names = { "" };
    FL_EACH (part, parts) {
        if (part->first)
            names = fl_phrase_of("%s%s%s", names.text, *names.text ? ", " : "", part->key);
        if (part->first && !out->other && strcmp(part->key, name) != 0)
            out->other = fl_arena_printf(&environment->arena, "%s", part->key);
    }
    fl_matches listed, excluded;
    fl_status status = read_names(path, fl_value_get(parts, name), environment, &listed, err);
    if (status != FL_OK ||
        (status = read_names(path, fl_value_get(root, "exclude"), environment, &excluded, err)) != FL_OK)
        return status;
    for (size_t i = 0; i < listed.count; i++)
        if (!is_among(excluded, listed.items[i].path))
            fl_matches_add(&out->shards, listed.items[i], &environment->arena);
    for (size_t i = 0; i < excluded.count; i++)
        if (*excluded.items[i].path && lies_in(out->shards, excluded.items[i].path))
            fl_matches_add(&out->excluded, excluded.items[i], &environment->arena);
    if (environment->arena.failed)
        return fl_fail_memory(err);
    return out->shards.count > 0
               ? FL_OK
               : fl_fail(err, FL_ERR_JOB, "it leaves the split '%s' no archive; set `split` to one of: %s",
                         name, names.text);
}

fl_status fl_energon_read(const char *path, const char *name, fl_environment *environment,
                          fl_energon_split *out, fl_error *err)
{
    fl_arena scratch = { 0 };
    char *text;
    size_t length;
    fl_value *root;
    *out = (fl_energon_split){ 0 };
    fl_status status = fl_load_text((fl_path){ environment, path }, FL_MAX_DOCUMENT_BYTES + 1, &scratch,
                                    &text, &length, err);
    if (status == FL_OK && (status = fl_value_parse(&scratch, NULL, text, length, &root, err)) == FL_ERR_JOB)
        status = FL_ERR_DATA;
    if (status == FL_OK)
        status = choose(path, root, name ? name : TRAINING, environment, out, err);
    fl_arena_free(&scratch);
    return fl_cannot("read", path, status, err);
}

static const char *file_of(fl_detection *detection)
{
    static const char *const names[] = { "split.yaml", "split.json" };
    const char *folder = detection->folder;
    if (!folder)
        return fl_is_energon_file(detection->paths[0]) ? detection->paths[0] : NULL;
    for (size_t i = 0; i < FL_COUNT_OF(names) && detection->splits != FL_SPLITS_ALL; i++) {
        const char *path = fl_detection_text(detection, "%s%s" META_FOLDER "%s", folder,
                                             folder[strlen(folder) - 1] == '/' ? "" : "/", names[i]);
        if (!fl_is_missing((fl_path){ &detection->environment, path }, NULL))
            return path;
    }
    return NULL;
}

fl_matches fl_energon_name_sets(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    const char *path = file_of(detection);
    fl_matches names = { 0 };
    fl_energon_split split;
    fl_error cause;
    if (!path)
        return names;
    fl_status status = fl_energon_read(path, NULL, &detection->environment, &split, &cause);
    if (status != FL_OK)
        fl_detection_fail(detection, status, "%s", cause.message);
    else if (split.other && detection->folder && detection->splits == FL_SPLITS_ONE)
        fl_detection_fail(detection, FL_ERR_JOB,
                          "'%s' has both the split '" TRAINING
                          "' and the held-out '%s'; name '%s' for the first, or write a job with `split`",
                          detection->folder, split.other, path);
    if (split.other && !fl_value_get(detection->result, "held_out"))
        fl_value_add_text(arena, detection->result, "held_out", split.other);
    detection->files = split.shards;
    fl_matches_add(&names, (fl_match){ path }, arena);
    return names;
}
