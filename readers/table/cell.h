/* What one row holds of one leaf, and how that becomes the row's tensors. */
#pragma once

#include "readers/table/columns.h"

#define FL_LARGEST_CELL (INT64_C(1) << 30) /* In bytes. */

/*
 * The row is the one item of depth 0, and the elements of the lists of depth d are the items of depth d + 1.
 * Those of the leaf's depth are its values. If they are strings, their bytes are the items one deeper still.
 * A null list or string is empty, and a null number in a list is zeros. All but `values` lasts as the row
 * does.
 */
typedef struct fl_cell {
    int64_t counts[FL_MOST_LISTS + 2];
    /* From depth 1 on: where each item's elements start, from 0, and where the last one's end. */
    const int64_t *offsets[FL_MOST_LISTS + 1];
    const bool *present[FL_MOST_LISTS + 1]; /* Whether each item is not null. NULL if none is. */
    const void *values;                     /* Unused if the row is null. */
    bool lasts; /* The values are aligned and last as the row does, so they need no copy. */
} fl_cell;

static inline bool fl_cell_has(const fl_cell *cell, int depth, int64_t item)
{
    return !cell->present[depth] || cell->present[depth][item];
}

/* Fill the column's slots in a row that has been begun. The message of a failure gives only the cause. */
FL_NODISCARD fl_status fl_cell_fill(const fl_table_column *column, const fl_cell *cell, fl_context *context,
                                    fl_row *row);

/* Whether a label needs no more than a copy. */
static inline bool fl_is_class(const fl_table_column *column, int64_t label)
{
    return label >= 0 && label < column->classes->count;
}

/*
 * For a column with `paths` whose values have nulls: replace those by the files that `paths` names. Relative
 * names start where the file `beside` lies, or if that is NULL in the current directory. It marks the row as
 * `changed`, since nothing would tell a cache that such a file has.
 */
FL_NODISCARD fl_status fl_cell_read_files(const fl_table_column *column, fl_cell *cell, const fl_cell *paths,
                                          const char *beside, fl_environment *environment,
                                          fl_context *context, fl_row *row);
