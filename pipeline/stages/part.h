/* Dividing rows into parts that differ by at most one row: in turns, or in runs for a source in blocks. */
#pragma once

#include <stdbool.h>

#include "base/numbers.h"

typedef struct fl_part {
    int64_t first, stride, rows;
} fl_part;

static inline fl_part fl_part_of(int64_t rows, int64_t parts, int64_t number, bool in_runs)
{
    int64_t least = rows / parts, longer = rows % parts, size = least + (number < longer);
    return in_runs ? (fl_part){ number * least + FL_MIN(number, longer), 1, size }
                   : (fl_part){ number, parts, size };
}

/* The number of the part that holds a row. */
static inline int64_t fl_part_number(int64_t rows, int64_t parts, int64_t row, bool in_runs)
{
    int64_t least = rows / parts, longer = rows % parts;
    if (!in_runs)
        return row % parts;
    return row < longer * (least + 1) ? row / (least + 1) : (row - longer) / least;
}
