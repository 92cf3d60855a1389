/* What comes before each page of a Parquet file. */
#pragma once

#include "base/error.h"
#include "formats/parquet/encodings.h"

#define FL_PARQUET_LONGEST_HEADER                                                                            \
    (UINT32_C(16) << 20)                            /* It may hold the page's least and greatest value.      \
                                                     */
#define FL_PARQUET_LARGEST_PAGE (UINT32_C(1) << 30) /* As stored, inflated, and decoded. */

typedef struct fl_parquet_header {
    uint32_t size; /* Its own; 0 if the bytes end before it does. */
    fl_parquet_page_type type;
    uint32_t stored_size, inflated_size;
    uint32_t level_count; /* Values and nulls. */
    fl_parquet_encoding encoding;
    bool has_checksum;
    uint32_t checksum;

    /* Version 1. */
    fl_parquet_encoding definition_encoding, repetition_encoding;

    /* Version 2. */
    uint32_t row_count, definition_bytes, repetition_bytes;
    bool is_uncompressed;
} fl_parquet_header;

/* FL_ERR_DATA also if the bytes are too few. */
FL_NODISCARD fl_status fl_parquet_header_parse(fl_span bytes, fl_parquet_header *header, fl_error *err);
