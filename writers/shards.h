/* An output of numbered files, STEM-00000-of-00016.EXTENSION, each with an equal run of the rows' records. */
#pragma once

#include "writers/shard_file.h"
#include "writers/spool.h"

typedef struct fl_shard_writer fl_shard_writer;

typedef struct fl_shard_format {
    const char *extension;
    const char *const *owned;      /* What else may follow "-of-00016" in its files' names. Ends with NULL. */
    const char *const *companions; /* What may follow the stem. Likewise. */

    /* Add one row's record to `out`. */
    fl_status (*make)(fl_shard_writer *self, int64_t part, const fl_row *row, fl_buffer *out, fl_error *err);
    /* Optional: a record has got its place in the open shard, before any compression. */
    fl_status (*placed)(fl_shard_writer *self, const uint8_t *record, size_t size, uint64_t offset,
                        fl_error *err);
    bool numbers_only_several; /* A single shard is STEM.EXTENSION. */
} fl_shard_format;

/* The first member of the format's own struct. */
struct fl_shard_writer {
    fl_writer writer; /* A shard is the first file of its part. */
    const fl_shard_format *format;
    const char *stem;
    fl_shard_file file;
    fl_phrase name; /* Of that file. */
    fl_spool spool;
};

/* `writer` has its methods, rows and parts already. `path` may end in the format's extension. */
FL_NODISCARD fl_status fl_shard_writer_init(fl_shard_writer *self, const fl_shard_format *format,
                                            const char *path, fl_compression compression, fl_error *err);

fl_phrase fl_shard_writer_name(const fl_shard_writer *self, int64_t shard, const char *extension);
fl_phrase fl_shard_writer_companion(const fl_shard_writer *self, const char *suffix);

/* A writer's write(). */
FL_NODISCARD fl_status fl_shard_writer_write(fl_writer *writer, int64_t part, const fl_row *row,
                                             fl_error *err);

/* Give the shard all its records, and commit it. */
FL_NODISCARD fl_status fl_shard_writer_close(fl_shard_writer *self, int64_t part, size_t trailing_zeros,
                                             uint64_t notes, fl_error *err);

/* Write the class names beside the shards. */
FL_NODISCARD fl_status fl_shard_writer_put_classes(const fl_shard_writer *self, fl_error *err);

void fl_shard_writer_stop(fl_shard_writer *self);
