/* File calls that retry when cut short. Those that return an int give 0 or an errno value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/error.h"

/* As openat() for reading, with -1 and errno on failure. It does not wait if `path` is a pipe. */
int fl_open_to_read(int folder, const char *path);

/* Fewer than `size` bytes are read only at the end of the file. */
int fl_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got);
int fl_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* One after another, from the file's start. */
int fl_write_parts(int fd, const struct iovec *parts, size_t count);

/* As posix_fallocate(), which in shared memory any signal interrupts, even a stop. */
int fl_reserve_at(int fd, uint64_t size, uint64_t offset);

/* The first `limit` bytes of a file or pipe, with a zero after them; to be released with free(). */
int fl_read_file(const char *path, size_t limit, char **text, size_t *length);

/* As `mkdir -p`. */
int fl_make_directories(const char *path, mode_t mode);

/* What tells one state of a file from the next. Only the store that gave it knows what the numbers mean. */
typedef struct fl_object_version {
    int64_t content; /* Changes when the bytes are written: a local mtime, or the hash of an ETag. */
    int64_t status;  /* May also change with the attributes alone: a local ctime, or 0. */
} fl_object_version;

/* Stored and hashed as it lies in memory. */
typedef struct fl_stamp {
    int64_t size;
    fl_object_version version;
} fl_stamp;

fl_stamp fl_stamp_of(const struct stat *status);

/* Tells apart files that have one stamp and change places, as when folders are swapped. Never 0. */
#define FL_INODE_TAG_BITS 24

static inline uint32_t fl_inode_tag(const struct stat *status)
{
    return (uint32_t)(status->st_ino % ((1U << FL_INODE_TAG_BITS) - 1)) + 1;
}

static inline bool fl_stamp_equal(fl_stamp a, fl_stamp b)
{
    return a.size == b.size && a.version.content == b.version.content && a.version.status == b.version.status;
}

/*
 * File times move in ticks, so a second write within the same tick would leave a stamp as it was.
 * Call this with a listing's highest `status` before reading: it sleeps out that tick, if it is still
 * running.
 */
void fl_stamp_settle(int64_t changed_ns);

/* Whether `path` is `folder` or below it, going by their text. */
bool fl_path_lies_within(const char *path, const char *folder);
