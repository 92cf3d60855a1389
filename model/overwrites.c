#include "model/overwrites.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

int fl_overwrites_add(fl_overwrites *self, int folder_fd, const char *path, const char *writer)
{
    struct stat status;
    if (!writer)
        return ENOMEM;
    if (fstatat(folder_fd, path, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return 0;
    fl_overwrite *files = fl_arena_grow(&self->arena, self->files, self->count, sizeof *files);
    if (!files)
        return ENOMEM;
    self->files = files;
    self->files[self->count++] = overwrite_of(&status, writer);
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

const char *fl_overwrites_find(const fl_overwrites *self, const fl_input *input)
{
    if (self->count == 0)
        return NULL;
    if (input->stamp && !bsearch(&(fl_overwrite){ input->stamp->size, input->stamp->version.content },
                                 self->files, self->count, sizeof *self->files, by_stamp))
        return NULL;
    struct stat status;
    if (fstatat(input->folder_fd, input->path, &status, 0) != 0)
        return NULL;
    fl_overwrite wanted = overwrite_of(&status, NULL);
    const fl_overwrite *found = bsearch(&wanted, self->files, self->count, sizeof wanted, by_stamp_and_inode);
    return found ? found->writer : NULL;
}
