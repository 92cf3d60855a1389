/* One page of a Parquet file, decoded so far that any of its rows can be found at once. */
#pragma once

#include "formats/parquet/buffers.h"
#include "formats/parquet/compression.h"
#include "formats/parquet/header.h"
#include "formats/parquet/schema.h"

#define FL_PARQUET_PAGE_PARTS 8

typedef struct fl_parquet_page {
    uint32_t level_count, value_count;
    uint32_t row_count; /* That start in it. Levels before the first belong to the last page's last row. */
    uint32_t gap;       /* Between one string and the next. */

    /* Only where `bytes` are the file's own, once inflated: their place in the page, and their codec. */
    uint32_t stored_at, stored_size;
    fl_parquet_codec codec;
    uint32_t cut_count;

    uint32_t sizes[FL_PARQUET_PAGE_PARTS]; /* In bytes, of each of these. One that is absent is NULL. */
    union {
        const void *parts[FL_PARQUET_PAGE_PARTS];
        struct {
            const uint8_t *repetitions;   /* Only in lists of lists. */
            const uint8_t *definitions;   /* Absent if all are the top one. */
            const uint32_t *first_levels; /* Of each row, and the end. Absent outside lists. */
            const uint32_t *first_values; /* Likewise. Absent if they are the same as those. */
            const uint32_t *numbers;      /* Of strings that the dictionary has. */
            const uint32_t *starts;       /* String i is `bytes` from starts[i] + gap to starts[i + 1]. */
            const fl_snappy_cut *cuts;    /* Only in an outline, which has them in place of the bytes. */
            const uint8_t *bytes;         /* Fixed values are in their leaf's type, but not aligned. */
        };
    };
} fl_parquet_page;

typedef struct fl_parquet_stored_page {
    fl_parquet_buffers *buffers;
    const fl_parquet_leaf *leaf;
    fl_parquet_codec codec;
    fl_parquet_header header;
    fl_span body;                      /* FL_PARQUET_SLACK follows it. */
    const fl_parquet_page *dictionary; /* If it needs one; NULL if the chunk has none. */
} fl_parquet_stored_page;

static inline bool fl_parquet_needs_dictionary(const fl_parquet_stored_page *stored)
{
    fl_parquet_encoding encoding = stored->header.encoding;
    return stored->leaf->leaf.kind == FL_LEAF_FIXED && stored->header.type != FL_PARQUET_DICTIONARY_PAGE &&
           (encoding == FL_PARQUET_DICTIONARY || encoding == FL_PARQUET_OLD_DICTIONARY);
}

/* A data page or a dictionary. The result points into `scratch`, the buffers and the body. */
FL_NODISCARD fl_status fl_parquet_page_decode(const fl_parquet_stored_page *stored, fl_arena *scratch,
                                              fl_parquet_page *page, fl_error *err);

/* For a data page of version 1 in a list, whose header does not tell. */
FL_NODISCARD fl_status fl_parquet_page_count_rows(const fl_parquet_stored_page *stored, fl_arena *scratch,
                                                  uint32_t *rows, fl_error *err);

/*
 * An outline has all of a page but its strings, and tells which bytes of the file give each one. This makes
 * one of a page that has just been decoded, if its strings are stored plain or can be inflated in pieces.
 */
FL_NODISCARD fl_status fl_parquet_page_outline(const fl_parquet_stored_page *stored, fl_arena *scratch,
                                               fl_parquet_page *page, fl_error *err);

/* A page with its parts as one piece of memory. */
size_t fl_parquet_packed_size(const fl_parquet_page *page);
fl_parquet_page *fl_parquet_page_pack(const fl_parquet_page *page, void *memory);

/* The same in memory from malloc(), which may be taken from the buffers. NULL when memory runs out. */
fl_parquet_page *fl_parquet_page_keep(const fl_parquet_page *page, fl_parquet_buffers *buffers,
                                      uint8_t **memory, size_t *size);

/* Set the pointers of a packed page that has been moved. */
void fl_parquet_page_link(fl_parquet_page *page);

static inline uint32_t fl_parquet_first_level(const fl_parquet_page *page, uint32_t row)
{
    return page->first_levels ? page->first_levels[row] : row;
}

static inline uint32_t fl_parquet_first_value(const fl_parquet_page *page, uint32_t row)
{
    return page->first_values ? page->first_values[row] : fl_parquet_first_level(page, row);
}
