/* What the parts of this folder do with objects, each named by its whole URL. A failure's message is
 * complete. */
#pragma once

#include <limits.h>

#include "storage/access.h"

typedef struct fl_url {
    char text[PATH_MAX];
} fl_url;

/* `folder` ends in a slash. No store has names so long that they would be cut. */
fl_url fl_url_in(const char *folder, const char *name);

/* In a folder that ends in a slash, a name that holds numbers. */
fl_url fl_url_of_numbers(const char *folder, const uint64_t *numbers, int count);

/* How many numbers such a name has; 0 if it is none, or has more than `most`. */
int fl_numbers_in_name(const char *name, uint64_t *numbers, int most);

typedef struct fl_found_object {
    const char *path; /* From the folder that was listed. */
    int64_t size;
} fl_found_object;

/* A zeroed list is empty. Its arena holds all of it. */
typedef struct fl_found_objects {
    fl_found_object *items;
    size_t count;
    const char **folders; /* Those that were entered, each before what it holds, and with its slash. */
    size_t folder_count;
    fl_arena arena;
} fl_found_objects;

typedef enum fl_depth {
    FL_NO_FOLDERS,
    FL_VISIBLE_FOLDERS,
    FL_ALL_FOLDERS
} fl_depth;

/* In no order. */
FL_NODISCARD fl_status fl_objects_list(fl_environment *environment, const char *folder, fl_depth depth,
                                       fl_found_objects *out, fl_error *err);

/* The first `count` of a folder's list. */
FL_NODISCARD fl_status fl_objects_remove(fl_environment *environment, const char *folder,
                                         const fl_found_object *items, size_t count, fl_error *err);

/* Remove a folder, whose URL ends in a slash, if it is empty. Most stores have no such folders. */
void fl_folder_prune(const fl_store *store, fl_environment *environment, const char *url);

FL_NODISCARD fl_status fl_object_put(fl_environment *environment, const char *url, const void *bytes,
                                     size_t size, fl_error *err);
FL_NODISCARD fl_status fl_object_remove(fl_environment *environment, const char *url, fl_error *err);
FL_NODISCARD fl_status fl_object_exists(fl_environment *environment, const char *url, bool *exists,
                                        fl_error *err);
