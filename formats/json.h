/*
 * JSON in a dataset's rows, parsed by YAJL into a tree that borrows the text. It also takes a byte order
 * mark, and the NaN and Infinity that Python writes. Jobs and reports are base/value.h's.
 */
#pragma once

#include "base/arena.h"
#include "formats/protobuf.h"

#define FL_JSON_MOST_DEPTH 64
#define FL_JSON_MOST_VALUES 4000000

typedef enum fl_json_kind {
    FL_JSON_NULL,
    FL_JSON_BOOL,
    FL_JSON_INTEGER, /* It has no fraction and no exponent, and may be of any size. */
    FL_JSON_FLOAT,
    FL_JSON_STRING,
    FL_JSON_LIST,
    FL_JSON_OBJECT
} fl_json_kind;

typedef struct fl_json {
    fl_json_kind kind;
    uint32_t count; /* Of a list or object. */
    fl_span key;    /* In an object. */
    fl_span text;   /* A string's own characters, and of anything else its JSON. */
    struct fl_json *first, *next;
} fl_json;

/* The tree lives in `arena`. The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_json_parse(fl_span text, fl_arena *arena, const fl_json **out, fl_error *err);

/* By keys with dots between them; a key may have dots of its own. Of equal keys the last counts. Or NULL. */
const fl_json *fl_json_find(const fl_json *object, const char *path);

/* Of an integer's text: false if it does not fit. */
bool fl_json_integer(fl_span text, bool *is_negative, uint64_t *magnitude);

/* Of either kind of number. False when memory runs out. */
bool fl_json_float(const fl_json *number, fl_arena *scratch, double *out);

/* Without a leading byte order mark. */
fl_span fl_without_bom(fl_span text);
