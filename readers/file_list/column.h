/* From a column's text to its values. */
#pragma once

#include "readers/file_list/cells.h"

typedef struct fl_list_column {
    fl_type type;
    /* One of these three has an entry for each row. */
    fl_listed_file *files;
    const char **strings;
    void *numbers;
    const char *const *classes; /* By number, if the numbers stand for names. */
    int class_count;
} fl_list_column;

/* The result lives as long as the environment. */
FL_NODISCARD fl_status fl_list_column_read(fl_cells *list, int slot, fl_list_column *out, fl_error *err);
