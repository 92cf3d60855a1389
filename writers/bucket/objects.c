#include "writers/bucket/objects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "storage/changes.h"

enum {
    DIGITS = 16
};

fl_url fl_url_in(const char *folder, const char *name)
{
    fl_url url;
    snprintf(url.text, sizeof url.text, "%s%s", folder, name);
    return url;
}

fl_url fl_url_of_numbers(const char *folder, const uint64_t *numbers, int count)
{
    fl_url url = fl_url_in(folder, "");
    for (int i = 0; i < count; i++) {
        size_t length = strlen(url.text);
        snprintf(url.text + length, sizeof url.text - length, "%s%0*" PRIx64, i ? "-" : "", DIGITS,
                 numbers[i]);
    }
    return url;
}

int fl_numbers_in_name(const char *name, uint64_t *numbers, int most)
{
    for (int count = 0; count < most && strspn(name, "0123456789abcdef") == DIGITS; name += DIGITS + 1) {
        numbers[count++] = strtoull(name, NULL, 16);
        if (name[DIGITS] != '-')
            return name[DIGITS] ? 0 : count;
    }
    return 0;
}

typedef struct folder_listing {
    fl_environment *environment;
    const char *top, *path;
    fl_arena arena;
    fl_folder_entry *entries;
} folder_listing;

/* The folders at one depth, which are listed at once. */
typedef struct level {
    folder_listing *folders;
    size_t count;
} level;

static fl_status list_one(void *folders, int64_t index, fl_error *err)
{
    folder_listing *self = (folder_listing *)folders + index;
    const fl_url url = fl_url_in(self->top, self->path);
    fl_status status =
        fl_list_folder((fl_path){ self->environment, url.text }, &self->arena, &self->entries, err);
    for (fl_folder_entry *entry = self->entries; entry && status == FL_OK; entry = entry->next)
        if (entry->needs_stat)
            status = fl_stat_optional((fl_path){ self->environment, fl_url_in(url.text, entry->name).text },
                                      &entry->info, err);
    return fl_cannot("list", url.text, status, err);
}

static bool take_entries(const folder_listing *folder, fl_depth depth, fl_found_objects *out, level *next)
{
    fl_arena *arena = &out->arena;
    for (const fl_folder_entry *entry = folder->entries; entry && !arena->failed; entry = entry->next) {
        bool is_entered = entry->info.kind == FL_OBJECT_FOLDER && !entry->info.is_link &&
                          depth >= (entry->name[0] == '.' ? FL_ALL_FOLDERS : FL_VISIBLE_FOLDERS);
        if (!is_entered && entry->info.kind != FL_OBJECT_FILE)
            continue;
        const char *path = fl_arena_printf(arena, "%s%s%s", folder->path, entry->name, is_entered ? "/" : "");
        if (is_entered &&
            (next->folders = fl_arena_grow(arena, next->folders, next->count, sizeof *next->folders)))
            next->folders[next->count++] = (folder_listing){ folder->environment, folder->top, path };
        if (is_entered &&
            (out->folders = fl_arena_grow(arena, out->folders, out->folder_count, sizeof *out->folders)))
            out->folders[out->folder_count++] = path;
        if (!is_entered && (out->items = fl_arena_grow(arena, out->items, out->count, sizeof *out->items)))
            out->items[out->count++] = (fl_found_object){ path, entry->info.stamp.size };
    }
    return !arena->failed;
}

fl_status fl_objects_list(fl_environment *environment, const char *folder, fl_depth depth,
                          fl_found_objects *out, fl_error *err)
{
    folder_listing top = { environment, folder, "" };
    fl_status status = FL_OK;
    for (level now = { &top, 1 }, next; now.count > 0 && status == FL_OK; now = next) {
        next = (level){ 0 };
        status = fl_parallel_try(FL_REQUESTS_AT_ONCE, (int64_t)now.count, list_one, now.folders, err);
        for (size_t i = 0; i < now.count; i++) {
            if (status == FL_OK && !take_entries(&now.folders[i], depth, out, &next))
                status = fl_fail_memory(err);
            fl_arena_free(&now.folders[i].arena);
        }
    }
    if (status != FL_OK)
        out->count = out->folder_count = 0;
    return status;
}

typedef struct removal {
    fl_environment *environment;
    const char *folder;
    const fl_found_object *items;
} removal;

static fl_status remove_one(void *argument, int64_t index, fl_error *err)
{
    const removal *self = argument;
    return fl_object_remove(self->environment, fl_url_in(self->folder, self->items[index].path).text, err);
}

fl_status fl_objects_remove(fl_environment *environment, const char *folder, const fl_found_object *items,
                            size_t count, fl_error *err)
{
    return fl_parallel_try(FL_REQUESTS_AT_ONCE, (int64_t)count, remove_one,
                           &(removal){ environment, folder, items }, err);
}

void fl_folder_prune(const fl_store *store, fl_environment *environment, const char *url)
{
    if (store->has_empty_folders)
        (void)!fl_remove((fl_path){ environment, url }, &(fl_error){ 0 });
}

fl_status fl_object_put(fl_environment *environment, const char *url, const void *bytes, size_t size,
                        fl_error *err)
{
    return fl_cannot("write", url, fl_put(url, &(struct iovec){ (void *)bytes, size }, 1, environment, err),
                     err);
}

fl_status fl_object_remove(fl_environment *environment, const char *url, fl_error *err)
{
    return fl_cannot("remove", url, fl_remove((fl_path){ environment, url }, err), err);
}

fl_status fl_object_exists(fl_environment *environment, const char *url, bool *exists, fl_error *err)
{
    fl_object_info info;
    fl_status status = fl_stat_optional((fl_path){ environment, url }, &info, err);
    *exists = info.kind == FL_OBJECT_FILE;
    return status;
}
