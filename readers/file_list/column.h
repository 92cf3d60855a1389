/* The steps from one column's text to its values. */
#pragma once

#include "readers/file_list/list.h"

typedef struct fl_column_text {
    fl_cells *list;
    const char *name;
    const fl_list_column_params *params;
    const char *const *cells; /* One for each value. */
    int64_t count;
    const int64_t *starts; /* If a row may have several values: where each row's begin, and then `count`. */
    bool has_decimal_comma;
    fl_error *err;
} fl_column_text;

/* ---- items.c ---- */

/* Divide the cells that hold several values, if the column has such. `starts` lasts as the environment does.
 */
FL_NODISCARD fl_status fl_column_divide(fl_column_text *text);

/* FL_ERR_DATA: "LIST, line 7: 'CELL' in column 'NAME' FAULT; FIX" */
FL_NODISCARD fl_status fl_column_refuse(const fl_column_text *text, int64_t cell, const char *fault,
                                        const char *fix);

/* Where the value with this number was written. */
fl_error fl_column_place(const fl_column_text *text, int64_t cell);

/* ---- types.c ---- */

/* The stated type or else the one that the cells show. It also settles `has_decimal_comma`. */
FL_NODISCARD fl_status fl_column_choose_type(fl_column_text *text, fl_cell_type *type);

/* ---- classes.c ---- */

/* How many different texts there are; -1 when memory runs out. */
int64_t fl_count_distinct(const char *const *texts, int64_t count, fl_arena *arena);

/* Fill in the classes of `out`, and its numbers, which are int32. */
FL_NODISCARD fl_status fl_column_number_classes(const fl_column_text *text, fl_list_column *out);
