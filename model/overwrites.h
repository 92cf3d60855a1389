/* The existing files that a job is going to overwrite or remove, to be held against those that it reads. */
#pragma once

#include "base/arena.h"
#include "base/files.h"

/* A file that a job reads. */
typedef struct fl_input {
    int folder_fd;
    const char *prefix; /* What goes before the path in a message. */
    const char *path;
    const fl_stamp *stamp; /* Optional: as it is now, which saves a system call. */
} fl_input;

/* A zeroed set is empty. Its arena holds all of it. */
typedef struct fl_overwrites {
    struct fl_overwrite *files;
    size_t count;
    fl_arena arena;
} fl_overwrites;

/* Keep the name of something that writes, such as "the output in 'out'". NULL when memory runs out. */
const char *fl_overwrites_name(fl_overwrites *self, const char *format, ...) FL_PRINTF(2);

/* Add the file that `path` leads to, if there is one. `writer` is such a name. Gives 0 or ENOMEM. */
int fl_overwrites_add(fl_overwrites *self, int folder_fd, const char *path, const char *writer);

/* After the last addition, and before the first search. */
void fl_overwrites_sort(fl_overwrites *self);

/* The writer of the input, by whatever path or link it is reached; NULL if there is none. Thread-safe. */
const char *fl_overwrites_find(const fl_overwrites *self, const fl_input *input);
