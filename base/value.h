/* A YAML or JSON document as a tree with line numbers. It lives in an arena. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/text.h"

#define FL_MAX_DOCUMENT_BYTES (64 << 20) /* Enough for a sampler's weight for each row of ImageNet. */
#define FL_MAX_DOCUMENT_DEPTH 64
#define FL_MAX_DOCUMENT_VALUES 4000000 /* With aliases expanded. */

typedef enum fl_value_kind {
    FL_VALUE_NULL,
    FL_VALUE_PLAIN,  /* Unquoted: a number, a truth value or text, as its reader needs. */
    FL_VALUE_QUOTED, /* Always text. */
    FL_VALUE_LIST,
    FL_VALUE_MAP
} fl_value_kind;

typedef struct fl_value {
    fl_value_kind kind;
    int line;         /* From 1, and of the key if there is one; 0 if it came from no document. */
    const char *key;  /* In a map. */
    const char *text; /* Of a scalar. */
    int count;        /* Of a list or map. */
    struct fl_value *first, *last, *next;
} fl_value;

#define FL_EACH(child, parent)                                                                               \
    for (const fl_value *(child) = (parent)->first; (child); (child) = (child)->next)

/* Failures are FL_ERR_JOB, and start with "NAME, line N: " unless the name is NULL. */
FL_NODISCARD fl_status fl_value_parse(fl_arena *arena, const char *name, const char *text, size_t length,
                                      fl_value **out, fl_error *err);
FL_NODISCARD fl_status fl_value_load(fl_arena *arena, const char *path, fl_value **out, fl_error *err);

/* For JSON that feedline has just written, which may be of any size. */
FL_NODISCARD fl_status fl_value_from_json(fl_arena *arena, const char *json, fl_value **out, fl_error *err);

/*
 * One line of JSON, to be released with free(). Fails if the arena that `value` was built in did. Its readers
 * print what they get, so control characters are spelt as in fl_escape(), like bytes that are not UTF-8.
 */
FL_NODISCARD fl_status fl_value_to_json(const fl_arena *arena, const fl_value *value, char **json,
                                        fl_error *err);

/* The same for what is read back and used: control characters stay themselves. */
FL_NODISCARD fl_status fl_value_to_exact_json(const fl_arena *arena, const fl_value *value, char **json,
                                              fl_error *err);

/* NULL if `map` is NULL, is no map, or lacks the key. */
fl_value *fl_value_get(const fl_value *map, const char *key);

static inline bool fl_value_is_scalar(const fl_value *value)
{
    return value->kind == FL_VALUE_PLAIN || value->kind == FL_VALUE_QUOTED;
}

/* False if the value is NULL or something else. */
bool fl_value_as_int(const fl_value *value, int64_t *out);
bool fl_value_as_float(const fl_value *value, double *out);
bool fl_value_as_bool(const fl_value *value, bool *out);

/* For "expected ..., got ...": "'abc'", "a list of 3". */
fl_phrase fl_value_summary(const fl_value *value);

/*
 * Building. Each call appends to `parent` under `key`, which is borrowed, and NULL in a list. `parent` may
 * be NULL. When memory runs out they return NULL and mark the arena as failed.
 */
fl_value *fl_value_add(fl_arena *arena, fl_value *parent, const char *key, fl_value_kind kind);
fl_value *fl_value_add_text(fl_arena *arena, fl_value *parent, const char *key, const char *text);
fl_value *fl_value_add_int(fl_arena *arena, fl_value *parent, const char *key, int64_t number);
fl_value *fl_value_add_bool(fl_arena *arena, fl_value *parent, const char *key, bool truth);

/* With up to `digits` significant digits. Null if it is not finite, since JSON has no such numbers. */
fl_value *fl_value_add_float(fl_arena *arena, fl_value *parent, const char *key, double number, int digits);

/* A deep copy, texts included. */
fl_value *fl_value_add_copy(fl_arena *arena, fl_value *parent, const char *key, const fl_value *original);
