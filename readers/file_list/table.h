/* Finding the table in a list's file: its delimiter, its header and its rows. */
#pragma once

#include "formats/csv.h"
#include "readers/file_list/paths.h"

typedef struct fl_list_table {
    const char *real_path;    /* In the environment's arena. */
    const fl_csv_row *header; /* NULL if there is none. */
    const fl_csv_row *first;  /* There is at least one row, and none is wider than `width`. */
    int64_t rows;
    int width;
} fl_list_table;

/* The result lives in `arena`. */
FL_NODISCARD fl_status fl_list_table_load(const fl_list_params *params, const fl_root *root,
                                          fl_environment *environment, fl_arena *arena, fl_list_table *table,
                                          fl_error *err);
