/* A job's use of a cache, through the comings and goings of servers. */
#pragma once

#include "cache/client.h"

/* Fill in what is `wanted` of the evidence, and each row's stamp. It may be called on any thread. */
typedef void fl_evidence_giver(void *giver, fl_evidence_wanted wanted, fl_evidence *evidence,
                               uint64_t *stamps);

typedef struct fl_cache_link {
    fl_cache_client *_Atomic client; /* The latest; NULL until there has been one. */

    /* The caller's to set, in memory that lasts as long as the environment's arena. */
    fl_environment *environment;
    int port;
    fl_evidence_giver *give_evidence;
    void *giver;
    /* Optional: words, 0 at first, that the dataset's other plans get too. */
    atomic_uint *openings; /* How often they have had the cache. */
    atomic_uint *told;     /* Up to which of those the user knows that it was lost. */
    fl_open_request request;

    atomic_uint own_words[2];
    _Atomic int64_t next_turn; /* When a worker is next to see to the rest, which is then its own. */
    int64_t next_attempt;
    unsigned opening;
    fl_error untold; /* Why it has no cache, or empty. A plan that reads no row need not say. */
} fl_cache_link;

/*
 * Open the cache, starting the server if the session is the default one. If the job can only go on without
 * its cache, this warns and returns FL_OK. That is always so for a dataset that has had its cache before.
 */
FL_NODISCARD fl_status fl_cache_link_open(fl_cache_link *link, fl_error *err);

/* For a worker that finds the client lost, or none: warn, and now and then try again. NULL without a cache.
 */
fl_cache_client *fl_cache_link_mend(fl_cache_link *link);
