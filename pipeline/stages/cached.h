/* A source that serves another's rows from a cache, and stores those that the cache lacks. */
#pragma once

#include "pipeline/stages/cache_keys.h"

typedef struct fl_cached {
    fl_source source;
    fl_cache_keys keys;
    /* The content that this job has read for each row whose stamp proves nothing. NULL until there is one. */
    _Atomic uint64_t *_Atomic confirmed;
    atomic_int vain_searches; /* Among the spares. */
    fl_cache_link link;
} fl_cached;

extern const fl_source_methods fl_cached_methods;

/* Takes an fl_cached, and releases what its workers have allocated. */
void fl_cached_free(void *cached);
