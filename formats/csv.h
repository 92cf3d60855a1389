/* Delimited text, through libcsv. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct fl_csv_row {
    struct fl_csv_row *next;
    int64_t line;     /* Where it starts, from 1. */
    const char *text; /* That line without its indent, in the parsed text. */
    uint32_t size;
    int width; /* Up to its last cell that is not empty. A comment has none. */
    int count; /* With the empty ones after that. */
    const char *cells[];
} fl_csv_row;

static inline const char *fl_csv_cell(const fl_csv_row *row, int field)
{
    return field < row->width ? row->cells[field] : "";
}

/* Which of the lines that start with '#' are comments. */
typedef enum fl_csv_comments {
    FL_CSV_NO_COMMENTS,
    FL_CSV_SPACED_COMMENTS, /* Those that go on with a space or another '#', or end there. */
    FL_CSV_ALL_COMMENTS
} fl_csv_comments;

typedef struct fl_csv_dialect {
    char delimiter;
    fl_csv_comments comments;
    const int64_t *skipped_lines;
    int skipped_count;
    bool has_no_quotes; /* A quote is then a character like any other. */
} fl_csv_dialect;

/*
 * The first `most` rows that are not blank, as a list in `arena`, with no padding around their cells. If the
 * delimiter is a space, several count as one. FL_ERR_DATA starts with "line N: ", and leaves the earlier
 * rows.
 */
FL_NODISCARD fl_status fl_csv_parse(const char *text, size_t size, fl_csv_dialect dialect, int64_t most,
                                    fl_arena *arena, fl_csv_row **first, fl_error *err);
