/* Which features become columns, and of what type. */
#pragma once

#include "readers/records/index.h"
#include "readers/tfrecord/defaults.h"
#include "readers/tfrecord/names.h"

/* What the job says. Any of it may be empty. */
typedef struct fl_column_choice {
    fl_texts names;
    const char *schema_path;
    fl_nodes defaults;
} fl_column_choice;

typedef struct fl_record_columns {
    fl_schema schema;
    fl_names slots;
    fl_default *defaults; /* One for each column. */
    bool is_declared;     /* By a schema file: numbers are cast, and a feature with no default is required. */
    bool is_everything;   /* Nobody chose them, so a feature that is not among them is worth a warning. */
    bool has_float64;
    int64_t most_rows;
} fl_record_columns;

/* The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_columns_resolve(fl_record_index *index, const fl_column_choice *choice,
                                                 fl_record_columns *out, fl_error *err);

void fl_record_columns_hash(const fl_record_columns *columns, fl_hash *hash);
