/* The cache stage: a source that serves another's rows from the machine's shared cache. */
#pragma once

#include "cache/protocol.h"
#include "model/node.h"
#include "model/source.h"
#include "ops/chain.h"

extern const fl_def fl_stage_cache;

typedef struct fl_cache_identity {
    fl_hash steps;  /* The reader and every op before the cache. With the files, it makes the fingerprint. */
    fl_hash family; /* Those and the source's name: a newer fingerprint outdates an older one. */
    fl_hash kin;    /* The steps without the parameters that only list rows. */
    fl_chain ops;
    fl_steps notes;
} fl_cache_identity;

/* Connect, starting a server if the job names no session. `inner` is beneath every order, with no gaps. */
FL_NODISCARD fl_status fl_cache_stage_open(const void *params, fl_source *inner,
                                           const fl_cache_identity *identity, fl_environment *environment,
                                           uint32_t *id, fl_source **out, fl_error *err);

/* As `cache_admin --drop_cache`, if the server runs. */
void fl_cache_stage_drop(const void *params, uint32_t id);

/* The most that its `size` and the server's settings allow, whatever is free now. It starts no server. */
uint64_t fl_cache_stage_budget(const void *params);

/* The bytes of memory that this cache could fill, as far as can be told without starting a server. */
uint64_t fl_cache_stage_capacity(const void *params);
