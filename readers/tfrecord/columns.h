/* Which features become columns, and of what type. */
#pragma once

#include "readers/tfrecord/index.h"
#include "readers/tfrecord/names.h"

typedef struct fl_record_columns {
    fl_schema schema;
    fl_names slots;
    bool is_declared;   /* By a schema file: numbers are cast, and every record must have every feature. */
    bool is_everything; /* Nobody chose them, so a feature that is not among them is worth a warning. */
    int64_t most_rows;
} fl_record_columns;

/* `chosen` may be empty and `schema_path` NULL. The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_columns_resolve(fl_record_index *index, fl_texts chosen,
                                                 const char *schema_path, fl_record_columns *out,
                                                 fl_error *err);

void fl_record_columns_hash(const fl_record_columns *columns, fl_hash *hash);
