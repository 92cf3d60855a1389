/* Where an output's files lie. */
#pragma once

#include <limits.h>

#include "formats/companions.h"
#include "model/param.h"

typedef struct fl_output_location {
    const char *folder;
    const char *ledger_name; /* FL_FOLDER_LEDGER_NAME, unless several outputs can share the folder. */
    /*
     * Whether a file of this name in the folder would be taken for part of the output. NULL if the output is
     * the whole tree, whose names the data chooses.
     */
    bool (*owns)(const struct fl_output_location *location, const char *name);
    fl_texts names; /* Files that it writes: all of them, or one of each kind. */
} fl_output_location;

/* Whether `names` has this one. It serves as `owns`. */
bool fl_location_lists(const fl_output_location *location, const char *name);

/* A file or folder met in a walk. */
typedef struct fl_dir_entry {
    int folder_fd;
    const char *name;
    const char *path; /* From the location's folder. */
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

/* The folder with a slash after it, to go before a name in a message; "" for the current one. */
fl_error fl_location_prefix(const fl_output_location *location);

/* Make any text one visible name in a folder: `_` stands for each slash or zero, and before a leading dot. */
const char *fl_plain_name(const char *text, size_t length, fl_arena *arena);
