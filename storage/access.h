/*
 * Calls on any store, by path or URL. Each waits out passing failures, until the store's patience ends or the
 * environment is cancelled. Otherwise they fail as storage/store.h says, with only the cause in the message.
 */
#pragma once

#include "base/url.h"
#include "model/environment.h"
#include "storage/store.h"

/* A folder where relative names start. */
typedef struct fl_root {
    const fl_store *store;
    int fd;             /* A local one is held open, so that a later chdir() changes nothing. */
    const char *real;   /* As fl_real_name() gives it. */
    const char *prefix; /* As the job gave it, ending in one slash. */
} fl_root;

/* What a call is about. */
typedef struct fl_path {
    fl_environment *environment; /* Optional. */
    const char *name;
    const fl_root *root; /* Optional. Without it, a relative name starts at the current directory. */
} fl_path;

/* Whether it is a URL of a store where each call is a request over a network. */
bool fl_is_remote(const char *name);

static inline bool fl_is_absolute(const char *name)
{
    return name[0] == '/' || fl_is_url(name);
}

/* For a parallel scan of a remote store, whose threads mostly wait. */
#define FL_LISTING_THREADS 64

/* FL_ERR_JOB if it is a URL whose scheme no store has. */
FL_NODISCARD fl_status fl_store_of(const char *name, const fl_store **store, fl_error *err);

/* `key` is the parameter that gave `name`. The root lasts as long as the environment's arena. */
FL_NODISCARD fl_status fl_root_open(fl_root *root, const char *name, const char *key,
                                    fl_environment *environment, fl_error *err);

/* The same for every process: absolute, with no links and no slash at its end. `real` has PATH_MAX bytes. */
FL_NODISCARD fl_status fl_real_name(const char *name, char *real, fl_error *err);

/* The length of the folder in a real name, with its slash. 0 if there is none, as above a bucket. */
size_t fl_parent_length(const char *real);

/* The directory where a relative path starts now, with a slash after it; "" for any other name. */
const char *fl_start_of(const char *name, fl_arena *arena);

/* It follows links. `info` is set even on failure, when its kind tells whether the object is missing. */
fl_status fl_stat(fl_path path, fl_object_info *info, fl_error *err);

/* For an object that need not be there: only a failure to tell is one, and its message names it. */
FL_NODISCARD fl_status fl_stat_optional(fl_path path, fl_object_info *info, fl_error *err);

/* False also if that cannot be told, and `err` then says why. "" is the current directory. */
bool fl_is_missing(fl_path path, fl_error *err);

/* An open object, or a listing in progress. Start with { 0 }. */
typedef struct fl_file {
    const fl_store *store;
    fl_handle handle;
} fl_file;

FL_NODISCARD fl_status fl_file_open(fl_path path, fl_file *file, fl_error *err);
FL_NODISCARD fl_status fl_file_read(fl_path path, fl_file file, fl_read *read, fl_error *err);
void fl_file_close(fl_file *file);

/* All three in one, for a file that is read once. */
FL_NODISCARD fl_status fl_read_once(fl_path path, fl_read *read, fl_error *err);

/* The first `limit` bytes of a file, or of a local pipe, with a zero after them. */
FL_NODISCARD fl_status fl_load_text(fl_path path, size_t limit, fl_arena *arena, char **text, size_t *length,
                                    fl_error *err);

/* Add the folder's next entries to `page`. The listing is ended with fl_file_close(). */
FL_NODISCARD fl_status fl_list_page(fl_path folder, fl_file *listing, fl_page *page, fl_error *err);

/* All of its entries, in no order; none if it is missing. "" is the current directory. */
FL_NODISCARD fl_status fl_list_folder(fl_path folder, fl_arena *arena, fl_folder_entry **entries,
                                      fl_error *err);

/* The object appears only when it is whole. Missing folders are made. */
fl_status fl_put(const char *name, const struct iovec *parts, size_t count, fl_environment *environment,
                 fl_error *err);

/* For a failure at planning, where no row is to blame: "cannot VERB 'NAME': CAUSE", and never FL_ERR_DATA. */
static inline fl_status fl_cannot(const char *verb, const char *name, fl_status status, fl_error *err)
{
    if (status != FL_OK)
        fl_error_prefix(err, "cannot %s '%s'", verb, name);
    return status == FL_ERR_DATA ? FL_ERR_IO : status;
}
