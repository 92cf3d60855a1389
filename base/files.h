/* File calls that finish the job. Those that return an int give 0 or an errno value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

/* As openat() for reading, with -1 and errno on failure. It does not wait if `path` turns out to be a pipe.
 */
int fl_open_to_read(int folder, const char *path);

/* Fewer than `size` bytes are read only at the end of the file. */
int fl_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got);
int fl_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* As posix_fallocate(), which in shared memory any signal interrupts, even a stop. */
int fl_reserve_at(int fd, uint64_t size, uint64_t offset);

/* The first `limit` bytes of a file or pipe, with a zero after them; to be released with free(). */
int fl_read_file(const char *path, size_t limit, char **text, size_t *length);

/* As `mkdir -p`. */
int fl_make_directories(const char *path, mode_t mode);

/* For a row's file: FL_ERR_DATA, unless the fault is this process's, which skipping rows would only hide. */
fl_status fl_status_of_read_error(int number);

/* What tells one version of a file from the next. */
typedef struct fl_stamp {
    int64_t size, modified_ns, changed_ns;
} fl_stamp;

fl_stamp fl_stamp_of(const struct stat *status);

static inline bool fl_stamp_equal(fl_stamp a, fl_stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns && a.changed_ns == b.changed_ns;
}

/*
 * File times move in ticks, so a second write within the same tick would leave a stamp as it was.
 * Call this with a listing's newest stamp before reading: it sleeps out that tick, if it is still running.
 */
void fl_stamp_settle(int64_t changed_ns);

/* Whether `path` is `folder` or below it, going by their text. */
bool fl_path_lies_within(const char *path, const char *folder);
