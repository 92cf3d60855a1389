/* The end of a Parquet file: its schema, and where each row group keeps each leaf's pages. */
#pragma once

#include "formats/parquet/compression.h"
#include "formats/parquet/schema.h"

#define FL_PARQUET_MAGIC "PAR1"
#define FL_PARQUET_ENCRYPTED_MAGIC "PARE"
#define FL_PARQUET_MAGIC_BYTES 4
#define FL_PARQUET_TAIL_BYTES 8 /* The footer's length, and the magic. */
#define FL_PARQUET_LONGEST_FOOTER (UINT32_C(256) << 20)

/* The pages of one leaf in one row group. */
typedef struct fl_parquet_chunk {
    uint64_t offset, size, inflated_size;
    uint64_t dictionary_size; /* As stored; 0 if it is not stated. */
    uint64_t index_offset;    /* Of its offset index, if `index_size` is not 0. */
    uint32_t index_size;
    uint32_t data_pages; /* 0 if it is not stated. */
    int64_t level_count;
    int64_t null_count;   /* Of levels below the top; -1 if it is not stated. */
    uint64_t levels_used; /* A bit for each definition level that occurs; 0 if that is not stated. */
    fl_parquet_codec codec;
    bool shares_prefixes; /* Some values are not stored whole. */
    bool has_minus_one;   /* As its least value, if it holds signed integers. */
    const char *obstacle; /* As a leaf's. */
} fl_parquet_chunk;

typedef struct fl_parquet_footer {
    fl_parquet_schema schema;
    fl_span huggingface; /* The metadata under that key, if any. */

    int64_t groups_left;
    fl_thrift groups;
    fl_thrift_type group_type;
} fl_parquet_footer;

/* Whether a file that starts with these FL_PARQUET_MAGIC_BYTES is Parquet, encrypted or not. */
static inline bool fl_parquet_has_magic(const uint8_t *start)
{
    return memcmp(start, FL_PARQUET_MAGIC, FL_PARQUET_MAGIC_BYTES) == 0 ||
           memcmp(start, FL_PARQUET_ENCRYPTED_MAGIC, FL_PARQUET_MAGIC_BYTES) == 0;
}

/* From a file's last bytes. Failures here and below are FL_ERR_DATA, with only the cause. */
FL_NODISCARD fl_status fl_parquet_footer_size(const uint8_t tail[FL_PARQUET_TAIL_BYTES], uint64_t file_size,
                                              uint32_t *size, fl_error *err);

/* The footer points into `bytes`, but its schema lives wholly in the arena. */
FL_NODISCARD fl_status fl_parquet_footer_parse(fl_span bytes, fl_arena *arena, fl_parquet_footer *footer,
                                               fl_error *err);

/* While there are `groups_left`. `chunks` has room for one of each leaf. */
FL_NODISCARD fl_status fl_parquet_take_group(fl_parquet_footer *footer, int64_t *rows,
                                             fl_parquet_chunk *chunks, fl_error *err);

/* An entry of an offset index. The size includes the page's header. */
typedef struct fl_parquet_location {
    uint64_t offset;
    uint32_t size;
    int64_t first_row;
} fl_parquet_location;

/* `count` is 0 if the index is malformed, or its pages do not follow each other in the chunk. */
FL_NODISCARD fl_status fl_parquet_index_parse(fl_span bytes, const fl_parquet_chunk *chunk, int64_t rows,
                                              fl_arena *arena, fl_parquet_location **pages, int64_t *count,
                                              fl_error *err);
