/* Calling a function that the program has added to its job. */
#pragma once

#include "model/node.h"
#include "model/source.h"

/* One use of such a function. */
typedef struct fl_callee {
    const fl_function *function;
    fl_enclosure *enclosure;
    uint64_t key;
    fl_schema inputs;
    int outputs;
} fl_callee;

#define FL_PARAM_FUNCTION(type)                                                                              \
    FL_PARAM(TEXT, type, function, .required = true, .help = "A name given to fl_job_add_function().")

#define FL_PARAM_VERSION(type)                                                                               \
    FL_PARAM(TEXT, type, version,                                                                            \
             .help = "Lets a cache follow. It promises that the function is not random, and that the "       \
                     "version changes whenever its results do.")

/* Functions are ranked apart from the random ops, so adding one changes no augmentation. */
static inline uint64_t fl_callee_key(uint64_t seed, int rank)
{
    return fl_key(fl_key(seed, INT64_MAX), (uint64_t)rank);
}

FL_NODISCARD fl_status fl_callee_bind(fl_callee *callee, const char *name, const fl_schema *inputs,
                                      int outputs, fl_environment *environment, fl_error *err);

/* As an op's apply(). */
FL_NODISCARD fl_status fl_callee_apply(const fl_callee *callee, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context);

/* For a source or an order. It passes FL_END on only if the function `may_end`. */
FL_NODISCARD fl_status fl_callee_ask(const fl_callee *callee, const fl_request *request, bool may_end,
                                     fl_tensor *out, fl_context *context);

/* Columns of which only the names are known. */
FL_NODISCARD fl_status fl_schema_of_names(fl_texts names, fl_arena *arena, fl_schema *out, fl_error *err);
