/* The text of a list's columns, from a file or from the job. */
#pragma once

#include "readers/file_list/paths.h"

typedef struct fl_cell_column {
    const char *name; /* This and `params` last as long as the environment. */
    const fl_list_column_params *params;
    const char *const *cells;
} fl_cell_column;

/* Where the rows were written, for messages. */
typedef struct fl_list_origin {
    const char *path, *real_path; /* NULL for lists in the job. */
    const int64_t *lines;
} fl_list_origin;

/* Start with { ENVIRONMENT }, and free `temporary` in the end. */
typedef struct fl_cells {
    fl_environment *environment;
    fl_arena temporary;
    const fl_root
        *root; /* Where the listed paths start. This and the origin last as long as the environment. */
    fl_list_origin origin;
    fl_cell_column *columns;
    int count;
    int64_t rows;
} fl_cells;

/* "val.csv, line 7", or "item 7 of the lists" */
fl_error fl_list_place(const fl_list_origin *origin, int64_t row);

/* The result has at least one row and one column. */
FL_NODISCARD fl_status fl_cells_read(const fl_list_params *params, fl_cells *list, fl_error *err);
