/*
 * The columns that a table's leaves give: which, by what names, and with Hugging Face's conventions. It knows
 * no file format. A reader chooses the columns, adds the `nulls` that its data has, and then describes them.
 */
#pragma once

#include "formats/huggingface.h"
#include "model/group.h"
#include "model/node.h"
#include "model/source.h"

#define FL_PARAM_TABLE_COLUMNS(type)                                                                         \
    FL_PARAM(TEXTS, type, columns, .max_count = FL_MAX_COLUMNS,                                              \
             .help =                                                                                         \
                 "The columns to read, in this order. A struct's fields are NAME.FIELD. By default all.")

#define FL_PARAM_TABLE_NULLABLE(type)                                                                        \
    FL_PARAM(TEXTS, type, nullable, .max_count = FL_MAX_COLUMNS,                                             \
             .help = "Columns that get NAME_valid even if no null is seen in them. A class label of -1 is "  \
                     "then a null, and no bad row.")

typedef struct fl_table_column {
    fl_leaf leaf; /* With the column's name, and the lengths of its lists if the features fix them. */
    int values;   /* The number of its leaf. */
    int paths;    /* In a struct of a file's `bytes` and `path`, the number of the second; otherwise -1. */
    bool holds_images;
    const fl_json *classes;
    /* A bit for each depth at which the data has nulls; see readers/table/cell.h. At any other, one is bad.
     */
    unsigned nulls;

    /* From fl_table_describe(). */
    fl_type type;
    fl_group group;
    int open_levels; /* Of lists and strings, down to the last one whose length varies. */
    fl_group
        present[FL_MOST_LISTS + 1]; /* From depth 1 on: the column that marks its nulls, if it has any. */
} fl_table_column;

typedef struct fl_table {
    int count;
    fl_table_column *columns;
} fl_table;

/* What a table has. */
typedef struct fl_table_contents {
    const char *name; /* For messages. */
    int count;
    const fl_leaf *leaves;
    const fl_json *features; /* Optional. */
} fl_table_contents;

/* If none is `wanted`, it takes all that can be read, and warns of the rest. It borrows the leaves' names. */
FL_NODISCARD fl_status fl_table_choose(const fl_table_contents *contents, fl_texts wanted,
                                       fl_environment *environment, fl_table *table, fl_error *err);

/* Give a source its schema and its classes. */
FL_NODISCARD fl_status fl_table_describe(fl_table *table, fl_texts nullable, fl_arena *arena,
                                         fl_source *source, fl_error *err);

/* FL_ERR_JOB if another part of the dataset, with these features, has other classes. `features` may be NULL.
 */
FL_NODISCARD fl_status fl_table_check_classes(const fl_table *table, const fl_json *features, fl_error *err);

/* For a source's identity. */
void fl_table_hash(const fl_table *table, fl_hash *hash);

/* NAME_valid for depth 0, NAME_present for the values in lists, then NAME_present2 and so on outwards. */
const char *fl_table_nulls_name(const fl_table_column *column, int depth, fl_arena *arena);

/* Whether the request wants any of the column's slots. */
bool fl_table_column_is_wanted(const fl_table_column *column, const fl_request *request);
