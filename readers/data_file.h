/* One file that many rows come from. It is read, never mapped, so that shrinking it cannot raise SIGBUS. */
#pragma once

#include "base/files.h"
#include "model/environment.h"
#include "model/source.h"

/* The most that a file may take in memory, inflated. */
#define FL_MAX_LOADED_BYTES (UINT64_C(1) << 30)

typedef struct fl_data_file {
    const char *path, *real_path;
    fl_stamp stamp;
    uint64_t size;        /* Of the content, which for a GZIP file is what it inflates to. */
    const uint8_t *bytes; /* All of the content, if it is in memory. */
    int fd;               /* Otherwise. */
} fl_data_file;

/* A small file is loaded, and so is a GZIP file, whatever its name. It lives as long as `arena`. */
FL_NODISCARD fl_status fl_data_file_open(const char *path, fl_arena *arena, const fl_data_file **out,
                                         fl_error *err);

/*
 * From any thread. FL_ERR_DATA if the bytes are not there or the file has been written to; `changed`, which
 * may be NULL, is set if only its status has changed.
 */
FL_NODISCARD fl_status fl_data_file_read(const fl_data_file *file, uint64_t offset, size_t size, void *out,
                                         bool *changed, fl_error *err);

void fl_data_file_hash(const fl_data_file *file, fl_identity kind, fl_hash *hash);
