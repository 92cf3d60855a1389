/* Hashes of a job, taken from the parameter tables. */
#pragma once

#include "pipeline/stages/cache.h"

/* `source` is the reader with the ops applied. Seed, shard, order and worker count stay out. */
fl_cache_identity fl_cache_identity_of(const fl_node *reader, fl_nodes ops, const fl_source *source);

/* For saved states: the listing and the job, less the stages that change no row's place in the global order.
 */
fl_hash fl_state_identity_of(const fl_node *job, const fl_source *reader);
