/* Parquet's codecs, each from its library. */
#pragma once

#include "base/arena.h"
#include "formats/protobuf.h"

typedef enum fl_parquet_codec {
    FL_PARQUET_UNCOMPRESSED,
    FL_PARQUET_SNAPPY,
    FL_PARQUET_GZIP,
    FL_PARQUET_LZO,
    FL_PARQUET_BROTLI,
    FL_PARQUET_LZ4_HADOOP,
    FL_PARQUET_ZSTD,
    FL_PARQUET_LZ4
} fl_parquet_codec;

/* "compressed with LZO"; NULL if it can be inflated. */
const char *fl_parquet_codec_obstacle(fl_parquet_codec codec);

/* FL_ERR_DATA unless `stored` is exactly `size` bytes, compressed. Both are below 2 GiB. */
FL_NODISCARD fl_status fl_parquet_inflate(fl_parquet_codec codec, fl_span stored, uint8_t *out, size_t size,
                                          fl_arena *scratch, fl_error *err);

/* A place in a Snappy stream that nothing later refers across, so inflating can start there. */
typedef struct fl_snappy_cut {
    uint32_t stored, inflated;
} fl_snappy_cut;

/*
 * Of a stream that has been inflated. The first is its start, and the last its end. Snappy's own compressor
 * leaves one in every 64 KiB, though the format promises none. NULL when memory runs out.
 */
fl_snappy_cut *fl_snappy_find_cuts(fl_span stored, size_t inflated_size, fl_arena *arena, uint32_t *count);

#define FL_SNAPPY_ROOM 8

/* Inflate the bytes between two cuts. The FL_SNAPPY_ROOM bytes before `stored` are overwritten. */
FL_NODISCARD fl_status fl_snappy_inflate_part(uint8_t *stored, fl_snappy_cut from, fl_snappy_cut to,
                                              uint8_t *out, fl_error *err);
