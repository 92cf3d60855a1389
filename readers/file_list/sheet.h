/* The text of a list's columns, from a file or from the job. */
#pragma once

#include "readers/file_list/paths.h"

typedef struct fl_sheet_column {
    const char *name; /* This and `params` last as long as the environment. */
    const fl_list_column_params *params;
    const char *const *cells;
} fl_sheet_column;

/* Where the rows were written, for messages. */
typedef struct fl_sheet_origin {
    const char *path, *real_path; /* NULL for lists in the job. */
    const int64_t *lines;
} fl_sheet_origin;

typedef struct fl_sheet {
    fl_sheet_origin origin; /* Lasts as long as the environment. */
    fl_sheet_column *columns;
    int count;
    int64_t rows;
} fl_sheet;

/* "val.csv, line 7", or "item 7 of the lists" */
fl_error fl_sheet_place(const fl_sheet_origin *origin, int64_t row);

/* The result has at least one row and one column. What need not last is in `temporary`. */
FL_NODISCARD fl_status fl_sheet_read(const fl_list_params *params, const fl_root *root,
                                     fl_environment *environment, fl_arena *temporary, fl_sheet *sheet,
                                     fl_error *err);
