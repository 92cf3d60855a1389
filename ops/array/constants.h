/*
 * Values that a job gives for an array's elements. They are kept as text until the array's type is known, so
 * that one parameter serves for strings, for all 64 bits of an integer, and for inf and nan.
 */
#pragma once

#include "model/op.h"

typedef struct fl_constant {
    const char *text;
    fl_dtype dtype; /* Of `as`: FL_I64, FL_U64 above that range, or FL_F64. FL_STRING if it is no number. */
    union {
        int64_t integer;
        uint64_t large;
        double real;
    } as;
} fl_constant;

typedef struct fl_constants {
    const char *name; /* Of the parameter. */
    int count;
    const fl_constant *values;
} fl_constants;

/* NULL stands for 0, or for the empty string. */
fl_constant fl_constant_of(const char *text);

FL_NODISCARD fl_status fl_constants_parse(const char *name, fl_texts texts, fl_arena *arena,
                                          fl_constants *out, fl_error *err);

/* The same for a parameter of one value, which may be NULL. */
static inline fl_status fl_constants_parse_one(const char *name, const char *text, fl_arena *arena,
                                               fl_constants *out, fl_error *err)
{
    return fl_constants_parse(name, (fl_texts){ 1, &text }, arena, out, err);
}

/* Whether the type holds it. Floats hold every number, by rounding. */
bool fl_constant_fits(const fl_constant *constant, fl_dtype dtype);

/* Refuse, with FL_ERR_DATA, values that `type` cannot hold. A string type is widened to hold them. */
FL_NODISCARD fl_status fl_constants_admit(const fl_constants *constants, fl_type *type, fl_error *err);

/* The values as consecutive elements of a type that admitted them, in scratch memory. */
FL_NODISCARD fl_status fl_constants_store(const fl_constants *constants, const fl_type *type, char **items,
                                          fl_context *context);
