/* Delimited text, through libcsv. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct fl_csv_row {
    struct fl_csv_row *next;
    int64_t line; /* Where it starts, from 1. */
    int width;    /* Up to its last cell that is not empty. */
    const char *cells[];
} fl_csv_row;

static inline const char *fl_csv_cell(const fl_csv_row *row, int field)
{
    return field < row->width ? row->cells[field] : "";
}

/*
 * The first `most` rows that are not blank, as a list in `arena`, with no padding around their cells. If the
 * delimiter is a space, several count as one. FL_ERR_DATA starts with "line N: ", and leaves the earlier
 * rows.
 */
FL_NODISCARD fl_status fl_csv_parse(const char *text, size_t size, char delimiter, int64_t most,
                                    fl_arena *arena, fl_csv_row **first, fl_error *err);
