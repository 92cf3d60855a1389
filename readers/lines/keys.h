/* The columns of JSON lines: which key each is read from, and as what. The first lines decide. */
#pragma once

#include "model/node.h"
#include "readers/json_columns.h"
#include "readers/records/source.h"

typedef struct fl_jsonl_params {
    fl_texts files, nullable;
    fl_nodes columns;
    bool mix_splits;
} fl_jsonl_params;

/* An entry of the table `columns`, whose key is the column's name. */
extern const fl_def fl_json_column_entry;

typedef struct fl_json_column {
    const char *from;
    int validity; /* A slot, or -1. */
} fl_json_column;

/* The source's first slots. Their validities follow them. */
typedef struct fl_json_columns {
    int count;
    fl_json_column *columns;
} fl_json_columns;

/* It gives the source its schema too. The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_json_columns_resolve(fl_record_source *source, const fl_jsonl_params *params,
                                               fl_json_columns *out, fl_error *err);

/* The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_json_line_parse(fl_span line, fl_arena *arena, const fl_json **object,
                                          fl_error *err);

/* NULL also if the value is null. */
const fl_json *fl_json_line_find(const fl_json *object, const char *from);
