/* What a job says about a file list. */
#pragma once

#include "model/node.h"

typedef enum fl_cell_type {
    FL_CELL_AUTO,
    FL_CELL_FILE,
    FL_CELL_CLASS,
    FL_CELL_INT32,
    FL_CELL_INT64,
    FL_CELL_FLOAT32,
    FL_CELL_FLOAT64,
    FL_CELL_STRING
} fl_cell_type;

typedef struct fl_list_column_params {
    int type;
    const char *from, *pattern;
    fl_texts classes, values;
} fl_list_column_params;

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
    int header, delimiter;
} fl_list_params;

/* Works out these parameters from a path. */
extern const struct fl_detector fl_file_list_detector;
