/* A list of ops, bound to a schema and run on one row at a time. */
#pragma once

#include "model/op.h"
#include "ops/frames.h"

typedef struct fl_link {
    const fl_node *node;
    fl_binding binding;
    fl_frames frames;
    int columns_before;
    bool *is_final; /* For each output: no later op reads or moves it, so it may go straight to the batch. */
    uint64_t random_key;
    struct fl_touched_group *touched; /* The nested columns that it may change in part. */
    const char *advice;               /* Optional: the likely cause of any failure. */
    const fl_timed_stage *stage;      /* In a profile. */
} fl_link;

typedef struct fl_chain {
    int count;
    fl_link *links;
    int inputs;       /* How many columns it takes. */
    fl_schema schema; /* Of its output. */
    bool drops, moves_pixels;
    unsigned amends;
    bool fuses; /* False under FEEDLINE_FUSION=none, which renders after every op. */
} fl_chain;

/* An op that names no column takes `default_column`, or the first if that is NULL. */
FL_NODISCARD fl_status fl_chain_bind(fl_chain *chain, fl_nodes ops, const fl_schema *schema,
                                     const char *default_column, fl_environment *environment, fl_error *err);

/*
 * Replace the row's columns by the chain's output, with every view rendered; into `slots`, if given, where
 * they fit. `variation` joins the row's key in keying random numbers.
 */
FL_NODISCARD fl_status fl_chain_run(const fl_chain *chain, fl_row *row, uint64_t variation,
                                    const fl_tensor *slots, fl_context *context);

/*
 * For an op that holds a chain: run it on all of that op's inputs, leaving views pending. As in apply(), each
 * of `out` arrives zeroed or pointing at its slot.
 */
FL_NODISCARD fl_status fl_chain_run_nested(const fl_chain *chain, const fl_tensor *in, fl_tensor *out,
                                           fl_context *context);

/* The part of a chain that some of its output columns depend on. */
typedef struct fl_excerpt {
    const bool *inputs; /* For each column before the chain. */
    const bool *runs;   /* For each link. */
} fl_excerpt;

/* `wanted` has an entry for each output column. The result is in the context's scratch. */
FL_NODISCARD fl_status fl_chain_excerpt(const fl_chain *chain, const bool *wanted, fl_context *context,
                                        fl_excerpt *out);

/* As fl_chain_run(), but the columns that the excerpt does not cover are left zeroed. */
FL_NODISCARD fl_status fl_chain_run_excerpt(const fl_chain *chain, const fl_excerpt *excerpt, fl_row *row,
                                            fl_context *context);
