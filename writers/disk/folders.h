/* Walks over local folders that no link can lead out of. */
#pragma once

#include <stdbool.h>

/* A file or folder met in a walk. */
typedef struct fl_dir_entry {
    int folder_fd;
    const char *name;
    const char *path; /* From the walk's folder. */
    bool is_folder;
} fl_dir_entry;

typedef int (*fl_dir_visitor)(void *argument, const fl_dir_entry *seen);

/* Hidden folders are never entered. */
typedef enum fl_walk_order {
    FL_WALK_TOP,
    FL_WALK_FOLDERS_FIRST, /* Before what they hold. */
    FL_WALK_FOLDERS_LAST
} fl_walk_order;

/* Visit the entries of the folder open as `fd`, following no link. Gives 0, or the first errno value. */
int fl_dir_walk(int fd, fl_walk_order order, fl_dir_visitor visit, void *argument);

/* Open a subfolder, following no link, and first make it if `creates`. -1 with errno on failure. */
int fl_dir_open(int parent_fd, const char *name, bool creates);

/* Remove all that the folder holds, but for the file `kept`. Gives 0 or an errno value. */
int fl_dir_empty(int fd, const char *kept);
