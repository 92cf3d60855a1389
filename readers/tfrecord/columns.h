/* Which features become columns, and of what type. */
#pragma once

#include "model/group.h"
#include "readers/records/index.h"
#include "readers/tfrecord/defaults.h"
#include "readers/tfrecord/names.h"

/* What the job says. Any of it may be empty. */
typedef struct fl_column_choice {
    fl_texts names;
    const char *schema_path, *shapes_path;
    fl_nodes defaults;
    fl_texts lists, nullable;
} fl_column_choice;

/* How one feature is read. */
typedef struct fl_feature_column {
    bool is_plain;  /* A record's list is all there is to it: it is not nested, and has no steps. */
    bool has_steps; /* It is a feature list. With a schema, each record tells. */
    fl_group group;
    fl_default fallback;
    size_t string_size; /* Of each string, in a binary feature list; otherwise 0. */
    fl_type dense;      /* Before any nesting. */
} fl_feature_column;

typedef struct fl_record_columns {
    fl_schema schema; /* A column for each feature, and then their offsets and validities. */
    int count;
    fl_feature_column *features;
    fl_names slots;
    bool is_declared;   /* By a schema file: numbers are cast, and a feature with no default is required. */
    bool is_everything; /* Nobody chose them, so a feature that is not among them is worth a warning. */
    bool has_float64;
    int64_t most_rows;
} fl_record_columns;

/* The type that a list has when no schema says otherwise. */
static inline fl_dtype fl_list_dtype(fl_list_kind kind)
{
    static const fl_dtype dtypes[] = { FL_ANY_DTYPE, FL_U8, FL_F32, FL_I64 };
    return dtypes[kind];
}

/* The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_columns_resolve(fl_record_index *index, const fl_column_choice *choice,
                                                 fl_record_columns *out, fl_error *err);

void fl_record_columns_hash(const fl_record_columns *columns, fl_hash *hash);
