/* The steps from a list's file to its table. */
#pragma once

#include "readers/file_list/list.h"

typedef struct fl_table_loader {
    const fl_list_params *params;
    const fl_root *root;
    fl_arena *arena;
    fl_csv_dialect dialect;
    const fl_csv_row *last_comment; /* Of those above the first row. */
    fl_error *err;
    fl_environment *environment;
} fl_table_loader;

/* ---- paths.c ---- */

/* The first field that names a file, or -1. */
int fl_row_file_field(const fl_table_loader *loader, const fl_csv_row *row);

/* ---- spaces.c ---- */

/* In a list that spaces divide, make one cell of the words of each path. */
void fl_table_join_paths(const fl_table_loader *loader, fl_csv_row *first);

/* Likewise of the rest of each line, if the job's last column is one that has spaces. Gives the width, or 0.
 */
int fl_table_join_last_cells(const fl_table_loader *loader, const fl_csv_row *header, fl_csv_row *first);

/* ---- header.c ---- */

/* Find the header, which may be none, and move `first` past it and any titles. */
FL_NODISCARD fl_status fl_table_find_header(const fl_table_loader *loader, const fl_csv_row **header,
                                            fl_csv_row **first);

bool fl_row_repeats(const fl_csv_row *row, const fl_csv_row *header);
