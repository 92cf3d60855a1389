/* MindSpore's JSON schema. */
#pragma once

#include "model/row.h"

/*
 * The columns in MindSpore's order, and `numRows` or 0. Rank 0 without a shape, which is a scalar only for a
 * feature of one value, is given as FL_ANY_RANK. Failures are FL_ERR_JOB and name the line.
 */
FL_NODISCARD fl_status fl_schema_file_load(const char *path, fl_arena *arena, fl_schema *schema,
                                           int64_t *rows, fl_error *err);

/* For messages. A `path` that starts as a JSON object does is the schema itself. */
static inline const char *fl_schema_file_name(const char *path)
{
    return path[0] == '{' && path[1] == '"' ? "the schema" : path;
}

/* Bytewise. */
void fl_schema_sort_by_name(fl_schema *schema);
