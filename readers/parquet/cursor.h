/* One thread's place in one leaf. Its pages are decoded once, and shared through the chunk cache. */
#pragma once

#include "readers/parquet/strip.h"

/* A page that cannot be evicted. `page` is NULL once another cursor has taken its pin. */
typedef struct fl_held_page {
    const fl_parquet_entry *entry;
    const fl_parquet_page *page;
} fl_held_page;

/* For a data page and a dictionary. Each eviction looks at every pin, so a wide table's cursors share them.
 */
typedef struct fl_parquet_pins {
    fl_pin *pins[2];
    fl_held_page *holders[2];
} fl_parquet_pins;

/* Start with { READER, PINS }. */
typedef struct fl_parquet_cursor {
    fl_parquet_reader *reader;
    fl_parquet_pins *pins;
    fl_parquet_strip *strip;
    fl_held_page data, dictionary;
    uint32_t first_row, row_count; /* Of the strip's sound rows, those that start in `data`. */
    bool is_in_order;

    /* The last piece that was inflated for an outline's string. */
    const fl_parquet_page *inflated_page;
    uint32_t inflated_from, inflated_to;
    uint8_t *inflated;
    size_t capacity;
} fl_parquet_cursor;

FL_NODISCARD fl_status fl_parquet_cursor_move(fl_parquet_cursor *cursor, fl_parquet_strip *strip,
                                              uint32_t row, fl_error *err);

/* Hold the page in which a row of the strip starts. */
FL_NODISCARD static inline fl_status
fl_parquet_cursor_seek(fl_parquet_cursor *cursor, fl_parquet_strip *strip, uint32_t row, fl_error *err)
{
    return cursor->strip == strip && row - cursor->first_row < cursor->row_count && cursor->data.page
               ? FL_OK
               : fl_parquet_cursor_move(cursor, strip, row, err);
}

bool fl_parquet_cursor_has_next(const fl_parquet_cursor *cursor);

/* Hold the strip's next page. */
FL_NODISCARD fl_status fl_parquet_cursor_continue(fl_parquet_cursor *cursor, fl_error *err);

/* The bytes in `count` of the page's strings, end to end in `scratch`, and in `offsets` where each starts. */
FL_NODISCARD fl_status fl_parquet_cursor_strings(fl_parquet_cursor *cursor, uint32_t first, uint32_t count,
                                                 fl_arena *scratch, int64_t *offsets, const uint8_t **bytes,
                                                 fl_error *err);

/* The bytes of the file that give bytes `from` to `to` of an outline's strings. */
fl_byte_range fl_parquet_stored_range(const fl_parquet_entry *entry, const fl_parquet_page *page,
                                      uint32_t from, uint32_t to);

/* With its pins, which no other cursor may use afterwards. */
void fl_parquet_cursor_free(fl_parquet_cursor *cursor);
