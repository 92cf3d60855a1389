/* Hashes of a job, taken from the parameter tables. */
#pragma once

#include "ops/chain.h"
#include "pipeline/stages/cache.h"

/* `source` is the reader with the ops applied. Seed, shard, order and worker count stay out. */
fl_cache_identity fl_cache_identity_of(const fl_node *reader, const fl_chain *ops, const fl_source *source);

/* For an output: the job with its ops' versions, but not its files or its paths. */
fl_hash fl_output_identity_of(const fl_node *job);

/*
 * For plans that share work across machines: what a saved state covers, and the versions of all the code that
 * shapes rows. A program's functions go by name only, since each process has a copy of its own.
 */
FL_NODISCARD fl_status fl_shared_identity_of(const fl_node *job, const fl_source *reader, fl_hash *out,
                                             fl_error *err);

/* For a plan whose shared identity is not the one that it was given. */
fl_status fl_refuse_other_plan(fl_error *err);

/*
 * For saved states: the listing and the job, less what changes no row's place in the order that all ranks
 * share. That includes the size of `last_batch`, which may be NULL.
 */
FL_NODISCARD fl_status fl_state_identity_of(const fl_node *job, const fl_node *last_batch,
                                            const fl_source *reader, fl_hash *out, fl_error *err);
