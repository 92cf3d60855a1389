/* The steps from a job's parameters to a file list's columns, in their order. */
#pragma once

#include "formats/csv.h"
#include "model/node.h"
#include "storage/object.h"

typedef enum fl_cell_type {
    FL_CELL_AUTO,
    FL_CELL_FILE,
    FL_CELL_CLASS,
    FL_CELL_INT32,
    FL_CELL_INT64,
    FL_CELL_FLOAT32,
    FL_CELL_FLOAT64,
    FL_CELL_STRING,
    FL_CELL_BOOL
} fl_cell_type;

typedef struct fl_list_column_params {
    int type;
    const char *from, *pattern, *separator;
    fl_texts classes, values;
    bool multi_hot;
    int64_t num_classes;
} fl_list_column_params;

#define FL_MOST_HOT_CLASSES 1000000

/* How far the delimiter, the header and a column's files are looked for. */
#define FL_LEADING_ROWS 30

typedef enum fl_header_choice {
    FL_HEADER_AUTO,
    FL_HEADER_PRESENT,
    FL_HEADER_ABSENT
} fl_header_choice;

/* The `delimiter` choices after 'auto', in the order that it prefers them. */
#define FL_DELIMITERS "\t;,| "

typedef struct fl_list_params {
    const char *path, *root;
    fl_nodes columns; /* Of fl_list_column_params. */
    int header, delimiter, comments;
    fl_ints skip_lines;
    bool quotes;
} fl_list_params;

/* Works out these parameters from a path. */
extern const struct fl_detector fl_file_list_detector;

/* ---- forms.c: what one cell can be ---- */

/* Empty, or a mark such as NaN or N/A. */
bool fl_cell_is_missing(const char *cell);
bool fl_cell_is_failed_formula(const char *cell);

/* These give false for a cell that is something else. "3.0" is whole. */
bool fl_cell_as_truth(const char *cell, bool *out);
bool fl_cell_as_float(const char *cell, bool has_decimal_comma, double *out);
bool fl_cell_as_whole(const char *cell, bool has_decimal_comma, int64_t *out);

/* With any sign. */
bool fl_cell_is_digits(const char *cell);

/* True of "0,500" and "1,25". "1,250" is more likely in thousands. */
bool fl_cell_may_have_decimal_comma(const char *cell);

/* Also "$1,200" and "1 10", which must not pass for class names. */
bool fl_cell_looks_numeric(const char *cell);

/* By ksh's patterns, in any case. When memory runs out it marks the arena as failed. */
bool fl_heading_matches(const char *heading, const char *pattern, fl_arena *arena);

/* With its dot, or NULL. */
const char *fl_cell_extension(const char *cell);

/* ---- paths.c: from cells to files ---- */

/* Where a column's pattern takes the cell. */
#define FL_PATTERN_HOLE "{}"

/* `pattern` may be NULL. Backslashes become slashes. NULL when memory runs out. */
const char *fl_cell_path(const char *cell, const char *pattern, fl_arena *arena);

/* Whether there is such a file, as the cell stands or in the pattern of one of `columns`. */
bool fl_cell_is_a_file(const char *cell, fl_environment *environment, const fl_root *root, fl_nodes columns,
                       fl_arena *arena);

/* ---- table.c: the delimiter, the header and the rows in a list's file ---- */

typedef struct fl_list_table {
    const char *real_path;    /* In the environment's arena. */
    const fl_csv_row *header; /* NULL if there is none. */
    const fl_csv_row *first;  /* There is at least one row, and none is wider than `width`. */
    int64_t rows;
    int width;
    int joined_width; /* Where the last cell takes the rest of its line, and may be missing; otherwise 0. */
    char delimiter;
} fl_list_table;

/* The result lives in `arena`. */
FL_NODISCARD fl_status fl_list_table_load(const fl_list_params *params, const fl_root *root,
                                          fl_environment *environment, fl_arena *arena, fl_list_table *table,
                                          fl_error *err);

/* ---- cells.c: the text of each column, from that table or from the job ---- */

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
    const fl_root *root; /* Where paths start. It and `origin` last as long as the environment. */
    fl_list_origin origin;
    fl_cell_column *columns;
    int count;
    int64_t rows;
    char delimiter; /* 0 for lists in the job. */
} fl_cells;

/* "val.csv, line 7", or "item 7 of the lists" */
fl_error fl_list_place(const fl_list_origin *origin, int64_t row);

/* Whether a column holds files: its first cell is an image's name, or a leading one is a file that exists. */
bool fl_cells_name_files(const char *const *cells, int64_t count, fl_cells *list);

/* The result has at least one row and one column. */
FL_NODISCARD fl_status fl_cells_read(const fl_list_params *params, fl_cells *list, fl_error *err);

/* ---- column.c: from a column's text to its values ---- */

typedef struct fl_list_column {
    fl_type type;
    /* One of these three has the values. */
    fl_listed_file *files;
    const char **strings;
    void *numbers;
    size_t number_size;
    const int64_t *starts; /* If a row has several numbers: where each row's begin, and then their count. */
    bool is_multi_hot;     /* They are int32 labels, and `type` is that of the vector. */
    const char *const *classes; /* By number, if the numbers stand for names. */
    int class_count;
} fl_list_column;

/* The result lives as long as the environment. */
FL_NODISCARD fl_status fl_list_column_read(fl_cells *list, int slot, fl_list_column *out, fl_error *err);
