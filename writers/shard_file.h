/* One file of framed records, plain or compressed. */
#pragma once

#include "formats/inflate.h"
#include "writers/draft.h"

/* Start with { COMPRESSION, WORKERS }. It serves for one file after another. */
typedef struct fl_shard_file {
    fl_compression compression;
    int workers;
    fl_draft draft;
    fl_buffer pending; /* The caller adds records here. */
    uint64_t stream_size;
    uint32_t checksum;
} fl_shard_file;

FL_NODISCARD fl_status fl_shard_file_open(fl_shard_file *file, fl_ledger *ledger, int64_t index,
                                          const char *path, fl_error *err);

/* Write what is pending, if there is enough of it. */
FL_NODISCARD fl_status fl_shard_file_drain(fl_shard_file *file, fl_error *err);

/* Write all of it, and end the stream. */
FL_NODISCARD fl_status fl_shard_file_end(fl_shard_file *file, fl_error *err);

void fl_shard_file_free(fl_shard_file *file);
