/* Reading VOC's lists and XML files. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "base/threads.h"
#include "formats/json.h"
#include "readers/voc/voc.h"
#include "storage/spelling.h"

enum {
    LARGEST_LIST = 1 << 30,
    LARGEST_XML = 64 << 20,
    FILES_PER_TASK = 16
};

static bool add_name(fl_voc_names *names, const char *text, size_t length, fl_arena *arena)
{
    names->items = fl_arena_grow(arena, names->items, names->count, sizeof *names->items);
    return names->items && (names->items[names->count++] = fl_arena_text(arena, text, length));
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void fl_voc_names_sort(fl_voc_names *names)
{
    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof *names->items, by_text);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (strcmp(names->items[i], names->items[kept - 1]) != 0)
            names->items[kept++] = names->items[i];
    names->count = kept;
}

static fl_status load(fl_path path, size_t limit, fl_arena *arena, fl_span *out, fl_error *err)
{
    char *text;
    size_t size;
    fl_status status = fl_load_text(path, limit + 1, arena, &text, &size, err);
    if (status == FL_OK && size > limit)
        return fl_fail(err, FL_ERR_DATA, "it is beyond the limit of %s", fl_size_text(limit).text);
    if (status == FL_OK)
        *out = (fl_span){ (const uint8_t *)text, (const uint8_t *)text + size };
    return status;
}

fl_status fl_voc_read_split(fl_path list, fl_arena *arena, fl_voc_names *ids, fl_error *err)
{
    fl_span text;
    fl_status status = load(list, LARGEST_LIST, arena, &text, err);
    if (status != FL_OK)
        return status;
    if (memchr(text.next, 0, fl_span_size(text)))
        return fl_fail(err, FL_ERR_DATA, "it is not text in UTF-8; save it so");
    for (const char *line = (const char *)fl_without_bom(text).next; *(line += strspn(line, " \t\r\n"));) {
        size_t whole = strcspn(line, "\r\n"), length = whole;
        while (line[length - 1] == ' ' || line[length - 1] == '\t')
            length--;
        if (!add_name(ids, line, length, arena))
            return fl_fail_memory(err);
        line += whole;
    }
    return FL_OK;
}

fl_status fl_voc_list(fl_path folder, const char *ending, fl_arena *arena, fl_voc_names *ids, fl_error *err)
{
    fl_folder_entry *entry = NULL;
    fl_status status = fl_list_folder(folder, arena, &entry, err);
    for (; status == FL_OK && entry; entry = entry->next) {
        const char *dot = strrchr(entry->name, '.');
        if (dot && strcmp(dot, ending) == 0 && !fl_is_passed_over(entry->name) &&
            !add_name(ids, entry->name, (size_t)(dot - entry->name), arena))
            return fl_fail_memory(err);
    }
    fl_voc_names_sort(ids);
    return status;
}

typedef struct reading {
    fl_voc_names ids;
    const fl_root *root;
    fl_environment *environment;
    fl_voc_file *files;
    fl_arena *arenas; /* One for each task. */
} reading;

static fl_status read_one(const reading *self, size_t index, fl_arena *arena, fl_arena *scratch,
                          fl_error *err)
{
    fl_voc_file *file = &self->files[index];
    fl_path path = { self->environment,
                     fl_arena_printf(scratch, FL_VOC_ANNOTATIONS "/%s.xml", self->ids.items[index]),
                     self->root };
    if (!path.name)
        return fl_fail_memory(err);
    fl_span text;
    char room[PATH_MAX];
    fl_status status = load(path, LARGEST_XML, scratch, &text, err);
    if (status == FL_ERR_DATA && fl_stored_spelling(path, room) == room)
        status = load((fl_path){ self->environment, room, self->root }, LARGEST_XML, scratch, &text, err);
    if (status == FL_OK)
        status = fl_voc_parse(text, arena, &file->content, err);
    if (status != FL_OK)
        fl_error_prefix(err, "cannot read '%s%s'", self->root->prefix, path.name);
    if (status != FL_ERR_DATA)
        return status;
    *file = (fl_voc_file){ .fault = fl_arena_printf(arena, "%s", err->message) };
    return file->fault ? FL_OK : fl_fail_memory(err);
}

static fl_status read_some(void *argument, int64_t task, fl_error *err)
{
    const reading *self = argument;
    fl_arena scratch = { 0 };
    fl_status status =
        self->environment->cancelled ? fl_fail(err, FL_ERR_CANCELLED, "the job was cancelled") : FL_OK;
    size_t first = (size_t)task * FILES_PER_TASK;
    for (size_t i = first; i < FL_MIN(first + FILES_PER_TASK, self->ids.count) && status == FL_OK; i++) {
        status = read_one(self, i, &self->arenas[task], &scratch, err);
        fl_arena_reset(&scratch);
    }
    fl_arena_free(&scratch);
    return status;
}

static void free_arena(void *arena)
{
    fl_arena_free(arena);
}

fl_status fl_voc_read_all(fl_voc_names ids, const fl_root *root, fl_environment *environment, fl_arena *arena,
                          fl_voc_file **files, fl_error *err)
{
    int64_t tasks = fl_divide_up((int64_t)ids.count, FILES_PER_TASK);
    reading self = { ids, root, environment, *files = fl_arena_new(arena, ids.count + 1, sizeof **files),
                     fl_arena_new(arena, (size_t)tasks + 1, sizeof(fl_arena)) };
    fl_status status = self.files && self.arenas ? FL_OK : fl_fail_memory(err);
    for (int64_t i = 0; i < tasks && status == FL_OK; i++)
        status = fl_arena_on_free(arena, free_arena, &self.arenas[i], err);
    int threads = root->store->is_remote ? FL_LISTING_THREADS : environment->workers;
    return status == FL_OK ? fl_parallel_try(threads, tasks, read_some, &self, err) : status;
}
