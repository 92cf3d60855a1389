/* A file whose content is read by position, and is held in memory if it is small or compressed. */
#pragma once

#include "storage/read_ahead.h"

/* The most that a file may take in memory, inflated. */
#define FL_MAX_LOADED_BYTES (UINT64_C(1) << 30)

typedef struct fl_data_file {
    fl_object object;
    fl_environment *environment;
    uint64_t size; /* Of the content, which for a GZIP file, whatever its name, is what it inflates to. */
    const uint8_t *bytes; /* All of the content, if it is in memory. */
    bool is_remote;       /* And too large to be loaded, unless it is compressed. */
    atomic_int verdict;   /* For fl_data_file_is_proven(). */
} fl_data_file;

/* It lives as long as the environment's arena. */
FL_NODISCARD fl_status fl_data_file_open(const char *path, fl_environment *environment,
                                         const fl_data_file **out, fl_error *err);

/* The same, but always in memory, and only as long as `arena` lives. */
FL_NODISCARD fl_status fl_data_file_load(const char *path, fl_environment *environment, fl_arena *arena,
                                         const fl_data_file **out, fl_error *err);

/* At planning. FL_ERR_DATA if the bytes are not there, or the file has been written to. */
FL_NODISCARD fl_status fl_data_file_peek(const fl_data_file *file, uint64_t offset, size_t size, void *out,
                                         fl_error *err);

/* The same for a row, which is marked if the file's attributes have changed. */
FL_NODISCARD fl_status fl_data_file_read(const fl_data_file *file, uint64_t offset, size_t size, void *out,
                                         fl_context *context, fl_row *row);

void fl_data_file_hint(const fl_data_file *file, uint64_t offset, size_t size);

void fl_data_file_hash(const fl_data_file *file, fl_identity kind, fl_hash *hash);

/* As fl_object_is_proven(). */
bool fl_data_file_is_proven(const fl_data_file *file);
