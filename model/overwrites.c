#include "model/overwrites.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* Sorted by size and time, so that a listed file needs no system call unless one matches. */
typedef struct fl_overwrite {
    int64_t size, modified_ns;
    dev_t device;
    ino_t inode;
    const char *writer;
} fl_overwrite;

const char *fl_overwrites_name(fl_overwrites *self, const char *format, ...)
{
    fl_error name;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(&name, format, arguments);
    va_end(arguments);
    return fl_arena_text(&self->arena, name.message, strlen(name.message));
}

static fl_overwrite overwrite_of(const struct stat *status, const char *writer)
{
    return (fl_overwrite){ status->st_size, fl_stamp_of(status).version.content, status->st_dev,
                           status->st_ino, writer };
}

/* An object in a store has only its URL, whose hash stands for the inode. No file has its size. */
static fl_overwrite overwrite_at(const char *prefix, const char *path, const char *writer)
{
    char url[2 * PATH_MAX], *end = url;
    snprintf(url, sizeof url, "%s%s", prefix, path);
    size_t scheme = strcspn(url, ":");
    for (size_t i = 0; url[i]; i++)
        if (url[i] != '/' || url[i + 1] != '/')
            *end++ = (char)(i < scheme ? tolower((unsigned char)url[i]) : url[i]);
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, url, (size_t)(end - url));
    return (fl_overwrite){ -1, 0, hash.high, hash.low, writer };
}

int fl_overwrites_add(fl_overwrites *self, int folder_fd, const char *path, const char *writer)
{
    struct stat status;
    if (!writer)
        return ENOMEM;
    bool is_file = fstatat(folder_fd, path, &status, 0) == 0 && S_ISREG(status.st_mode);
    if (!is_file && !strstr(path, "://"))
        return 0;
    fl_overwrite *files = fl_arena_grow(&self->arena, self->files, self->count, sizeof *files);
    if (!files)
        return ENOMEM;
    self->files = files;
    self->files[self->count++] = is_file ? overwrite_of(&status, writer) : overwrite_at("", path, writer);
    return 0;
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int by_stamp(const void *first, const void *second)
{
    const fl_overwrite *a = first, *b = second;
    return a->size != b->size ? ORDER_OF(a->size, b->size) : ORDER_OF(a->modified_ns, b->modified_ns);
}

static int by_stamp_and_inode(const void *first, const void *second)
{
    const fl_overwrite *a = first, *b = second;
    int order = by_stamp(a, b);
    return order != 0               ? order
           : a->device != b->device ? ORDER_OF(a->device, b->device)
                                    : ORDER_OF(a->inode, b->inode);
}

void fl_overwrites_sort(fl_overwrites *self)
{
    if (self->count > 0)
        qsort(self->files, self->count, sizeof *self->files, by_stamp_and_inode);
}

static const char *writer_of(const fl_overwrites *self, fl_overwrite wanted)
{
    const fl_overwrite *found = bsearch(&wanted, self->files, self->count, sizeof wanted, by_stamp_and_inode);
    return found ? found->writer : NULL;
}

const char *fl_overwrites_find(const fl_overwrites *self, const fl_input *input)
{
    if (self->count == 0)
        return NULL;
    const char *writer =
        self->files[0].size < 0 ? writer_of(self, overwrite_at(input->prefix, input->path, NULL)) : NULL;
    if (writer)
        return writer;
    if (input->stamp && !bsearch(&(fl_overwrite){ input->stamp->size, input->stamp->version.content },
                                 self->files, self->count, sizeof *self->files, by_stamp))
        return NULL;
    struct stat status;
    return fstatat(input->folder_fd, input->path, &status, 0) == 0
               ? writer_of(self, overwrite_of(&status, NULL))
               : NULL;
}
