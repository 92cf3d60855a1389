/* Items are written on delivery, so files are numbered in order and prefetching writes none. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/url.h"
#include "formats/npy.h"
#include "model/op.h"

typedef struct dump_params {
    const char *path;
    int64_t limit;
} dump_params;

typedef struct dump {
    int count;
    const char **folders; /* For each column; NULL if it is not saved. */
    int64_t limit;
    const fl_environment *environment;
    _Atomic int64_t saved; /* These two change as items are delivered. */
    int64_t first_number;
} dump;

typedef struct dumped_item {
    fl_effect effect;
    dump *owner;
    fl_tensor tensors[]; /* Their data follows. */
} dumped_item;

/* A column's name comes from the data, and must not lead out of the dump's folder. */
static const char *folder_of(const char *path, const char *column, fl_arena *arena)
{
    char *folder = fl_arena_printf(arena, "%s/%s", path, *column ? column : "_");
    bool only_dots = strcmp(column, ".") == 0 || strcmp(column, "..") == 0;
    for (char *c = folder ? folder + strlen(path) + 1 : NULL; c && *c; c++)
        if (*c == '/' || only_dots)
            *c = '_';
    return folder;
}

/* Ranks share the folder, so each has an ending of its own. */
static fl_phrase ending_of(const dump *self)
{
    fl_rank rank = self->environment->process;
    return rank.count > 1 ? fl_phrase_of(".rank%" PRId64 ".npy", rank.id) : fl_phrase_of(".npy");
}

/* -1 for a name that no dump has. */
static int64_t number_in(const char *name, const char **ending)
{
    size_t digits = strspn(name, "0123456789");
    *ending = name + digits;
    return digits >= 6 && digits <= 18 && fnmatch("*.npy", *ending, 0) == 0 ? strtoll(name, NULL, 10) : -1;
}

static fl_status note_overwrites(const char *folder, fl_overwrites *overwrites, fl_error *err)
{
    DIR *entries = opendir(folder);
    const char *writer = entries ? fl_overwrites_name(overwrites, "the dump in '%s'", folder) : NULL, *ending;
    int number = 0;
    for (const struct dirent *entry; entries && number == 0 && (entry = readdir(entries));)
        if (number_in(entry->d_name, &ending) >= 0)
            number = fl_overwrites_add(overwrites, dirfd(entries), entry->d_name, writer);
    if (entries)
        closedir(entries);
    return number == 0 ? FL_OK : fl_fail_memory(err);
}

static int64_t first_free_number(const dump *self)
{
    fl_phrase own = ending_of(self);
    int64_t first = 0;
    for (int i = 0; i < self->count; i++) {
        DIR *entries = self->folders[i] ? opendir(self->folders[i]) : NULL;
        for (const struct dirent *entry; entries && (entry = readdir(entries));) {
            const char *ending;
            int64_t number = number_in(entry->d_name, &ending);
            first = strcmp(ending, own.text) == 0 ? FL_MAX(first, number + 1) : first;
        }
        if (entries)
            closedir(entries);
    }
    return first;
}

static fl_status dump_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const dump_params *p = params;
    if (fl_is_url(p->path))
        return fl_fail(err, FL_ERR_JOB, "it writes only to a local folder; use the output `npy` for '%s'",
                       p->path);
    fl_arena *arena = &binding->environment->arena;
    const fl_column *columns = binding->in.columns;
    dump *self = binding->own;
    const char **folders = fl_arena_new(arena, (size_t)binding->in.count, sizeof *folders);
    for (int i = 0; folders && i < binding->in.count; i++) {
        if (!binding->node->column || strcmp(binding->node->column, columns[i].name) == 0)
            folders[i] = folder_of(p->path, columns[i].name, arena);
        for (int j = 0; folders[i] && j < i; j++)
            if (folders[j] && strcmp(folders[i], folders[j]) == 0)
                return fl_fail(err, FL_ERR_JOB,
                               "the columns '%s' and '%s' would share the folder '%s'; dump each with "
                               "its own `column` and `path`",
                               columns[j].name, columns[i].name, folders[i]);
    }
    if (!folders || arena->failed)
        return fl_fail_memory(err);
    *self = (dump){ binding->in.count, folders, p->limit < 0 ? FL_ENDLESS : p->limit, binding->environment };
    fl_status status = FL_OK;
    for (int i = 0; i < self->count && status == FL_OK; i++)
        status = folders[i] ? note_overwrites(folders[i], &binding->environment->enclosure->overwrites, err)
                            : FL_OK;
    return status;
}

static int write_npy(const char *path, const fl_tensor *tensor)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    char header[FL_NPY_HEADER_CAPACITY];
    const struct iovec parts[] = { { header, fl_npy_header(&tensor->type, header) },
                                   { tensor->data, tensor->size } };
    int number = fl_write_parts(fd, parts, FL_COUNT_OF(parts));
    return close(fd) != 0 && number == 0 ? errno : number;
}

static fl_status save(const fl_effect *effect, fl_error *err)
{
    const dumped_item *item = (const dumped_item *)effect;
    dump *self = item->owner;
    int64_t position = self->saved++;
    if (position == 0 && self->environment->goes_on)
        self->first_number = first_free_number(self);
    for (int i = 0; i < self->count && position < self->limit; i++) {
        if (!self->folders[i])
            continue;
        char path[PATH_MAX];
        int number = position == 0 ? fl_make_directories(self->folders[i], 0777) : 0;
        if (snprintf(path, sizeof path, "%s/%06" PRId64 "%s", self->folders[i], self->first_number + position,
                     ending_of(self).text) >= (int)sizeof path)
            number = ENAMETOOLONG;
        if (number == 0)
            number = write_npy(path, &item->tensors[i]);
        if (number != 0)
            return fl_fail(err, FL_ERR_IO, "dump: cannot write '%s': %s", path, fl_strerror(number));
    }
    return FL_OK;
}

static fl_status dump_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    dump *self = (dump *)state;
    size_t size = (size_t)self->count * sizeof *in;
    memcpy(out, in, size);
    if (self->saved >= self->limit)
        return FL_OK;
    for (int i = 0; i < self->count; i++)
        size += self->folders[i] ? in[i].size : 0;
    dumped_item *item = malloc(sizeof *item + size);
    if (!item)
        return fl_fail_memory(&context->error);
    *item = (dumped_item){ { .run = save }, self };
    char *data = (char *)(item->tensors + self->count);
    for (int i = 0; i < self->count; i++) {
        item->tensors[i] = in[i];
        item->tensors[i].data = data;
        if (self->folders[i] && in[i].size > 0)
            data = mempcpy(data, in[i].data, in[i].size);
    }
    fl_effects_add(&context->effects, &item->effect);
    return FL_OK;
}

const fl_def fl_op_dump = {
    .name = "dump",
    .summary = "Pass items on unchanged, and save every column, or just `column`, as PATH/COLUMN/000000.npy.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, dump_params, path, .required = true,
                     .help = "The folder to write to. It is created if need be."),
            FL_PARAM(INT, dump_params, limit, .preset = "-1", .min = -1, .max = 1e18,
                     .help = "How many items to save; -1 for all."),
            { 0 },
        },
    .state_size = sizeof(dump),
    .bind = dump_bind,
    .apply = dump_apply,
    .inputs = FL_EVERY_COLUMN,
    .observes = true,
    .general = true,
};
