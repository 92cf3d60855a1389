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

struct fl_call {
    const fl_callee *callee;
    fl_context *context;
    fl_tensor *out;
    fl_place place;
    uint64_t row_key;
    bool may_end; /* FL_END is passed on, and otherwise a failure. */
    int lane;     /* From 1; 0 without lanes. */
    const fl_batch **rows;
    int64_t row_count;
    bool *is_changed; /* Of the row that it makes or changes, if a cache may follow. */

    const fl_batch *inputs;
    int given;
};

#define FL_PARAM_FUNCTION(type)                                                                              \
    FL_PARAM(TEXT, type, function, .required = true, .names_function = true,                                 \
             .help = "A name given to fl_job_add_function().")

#define FL_PARAM_VERSION(type)                                                                               \
    FL_PARAM(TEXT, type, version,                                                                            \
             .help = "Lets a cache follow. It promises that the function is not random, and that the "       \
                     "version changes whenever its results do.")

#define FL_PARAM_IDENTITY(type)                                                                              \
    FL_PARAM(TEXT, type, identity, .only_refuses = true, .is_addition = true,                                \
             .help = "As `version`, but a run may be resumed with another.")

/* Functions are ranked apart from the random ops, so adding one changes no augmentation. */
static inline uint64_t fl_callee_key(uint64_t seed, int rank)
{
    return fl_key(fl_key(seed, INT64_MAX), (uint64_t)rank);
}

FL_NODISCARD fl_status fl_callee_bind(fl_callee *callee, const char *name, const fl_schema *inputs,
                                      int outputs, fl_environment *environment, fl_error *err);

/* `in` is NULL for no inputs. */
FL_NODISCARD fl_status fl_call_run(fl_call *call, const fl_tensor *in);

/* As an op's apply(). */
FL_NODISCARD fl_status fl_callee_apply(const fl_callee *callee, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context);

/* For a source: fill a row that has been begun. It passes FL_END on only if the function `may_end`. */
FL_NODISCARD fl_status fl_callee_make_row(const fl_callee *callee, const fl_request *request, bool may_end,
                                          fl_row *row, fl_context *context);

/* The same for outputs that are no row. */
FL_NODISCARD fl_status fl_callee_ask(const fl_callee *callee, const fl_request *request, fl_tensor *out,
                                     fl_context *context);

/* For a function whose outputs, two at most, are whole numbers. No failure is FL_ERR_DATA, since no row is at
 * fault. */
FL_NODISCARD fl_status fl_callee_ask_number(const fl_callee *callee, fl_place place, int64_t *number,
                                            fl_context *context);

/* Columns of which only the names are known. */
FL_NODISCARD fl_status fl_schema_of_names(fl_texts names, fl_arena *arena, fl_schema *out, fl_error *err);

/* The same for what a function makes of `inputs`. */
FL_NODISCARD fl_status fl_schema_of_results(fl_texts names, const fl_schema *inputs, fl_arena *arena,
                                            fl_schema *out, fl_error *err);
