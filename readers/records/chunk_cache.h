/*
 * Loaded chunks, shared by all of a plan's readers and workers, and bounded in bytes. A reader announces the
 * one chunk it is using in a pin of its own, so a hit takes no lock and writes nothing that another reader
 * looks at.
 */
#pragma once

#include <pthread.h>

#include "readers/records/chunk.h"

typedef struct fl_pin fl_pin;

typedef struct fl_chunk_cache {
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    fl_loaded_chunk *oldest, *newest;
    const fl_environment *environment;
    size_t count, bytes;
    size_t limit, most; /* Beyond the room that the plan's orders ask for: now, and what it may grow to. */
    uint64_t evicted_bytes;
    fl_pin *pins;
    uint8_t *_Atomic spare; /* The bytes of the last chunk that was evicted. */
} fl_chunk_cache;

/* The plan's, for one more reader. NULL when memory runs out. */
fl_chunk_cache *fl_chunk_cache_join(fl_environment *environment);

/* NULL when memory runs out. */
fl_pin *fl_chunk_cache_add_pin(fl_chunk_cache *cache);
void fl_chunk_cache_remove_pin(fl_chunk_cache *cache, fl_pin *pin);

/* The chunk's records, which last until the pin's next use; NULL if they are not in memory. */
const fl_loaded_chunk *fl_chunk_cache_pin(fl_pin *pin, const fl_chunk *chunk);

/* True if the chunk is absent and nobody is loading it. The caller must then call fl_chunk_cache_put(). */
bool fl_chunk_cache_claim(fl_chunk_cache *cache, fl_chunk *chunk);

/* Wait while another thread is loading the chunk. */
void fl_chunk_cache_wait(fl_chunk_cache *cache, const fl_chunk *chunk);

/* Take over `loaded`, which is NULL if loading failed. `pin` is optional, and is set to it. */
void fl_chunk_cache_put(fl_chunk_cache *cache, fl_chunk *chunk, fl_loaded_chunk *loaded, fl_pin *pin);

/* As malloc(), from an evicted chunk if there is one, since fresh pages cost more than reading into them. */
uint8_t *fl_chunk_cache_allocate(fl_chunk_cache *cache, size_t size);
