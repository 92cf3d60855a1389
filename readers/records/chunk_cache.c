#include "readers/records/chunk_cache.h"

#include <stdlib.h>

#include "base/numbers.h"

/* For each reader. */
#define MOST_BYTES ((size_t)80 * FL_CHUNK_BYTES)
/* Enough for reading in order, which is faster in memory that is used again than in fresh pages. */
#define FIRST_LIMIT ((size_t)12 * FL_CHUNK_BYTES)
#define BYTES_PER_ALLOCATION 4096

struct fl_pin {
    _Alignas(FL_ALIGNMENT) const fl_loaded_chunk *_Atomic held;
    struct fl_pin *next;
};

static size_t cost_of(const fl_loaded_chunk *loaded)
{
    return loaded->starts[loaded->count] + loaded->count * sizeof(uint32_t) + BYTES_PER_ALLOCATION;
}

static void enqueue(fl_chunk_cache *cache, fl_loaded_chunk *loaded)
{
    loaded->newer = NULL;
    *(cache->oldest ? &cache->newest->newer : &cache->oldest) = loaded;
    cache->newest = loaded;
    cache->count++;
    cache->bytes += cost_of(loaded);
}

static fl_loaded_chunk *dequeue(fl_chunk_cache *cache)
{
    fl_loaded_chunk *loaded = cache->oldest;
    cache->oldest = loaded->newer;
    cache->count--;
    cache->bytes -= cost_of(loaded);
    return loaded;
}

static void free_cache(void *argument)
{
    fl_chunk_cache *cache = argument;
    while (cache->oldest)
        fl_loaded_chunk_free(dequeue(cache));
    free(cache->spare);
}

uint8_t *fl_chunk_cache_allocate(fl_chunk_cache *cache, size_t size)
{
    uint8_t *spare = atomic_exchange(&cache->spare, NULL), *bytes = realloc(spare, size);
    if (!bytes)
        free(spare);
    return bytes;
}

fl_chunk_cache *fl_chunk_cache_join(fl_environment *environment)
{
    fl_chunk_cache *cache = environment->chunks;
    if (!cache) {
        if (!(cache = fl_arena_new(&environment->arena, 1, sizeof *cache)))
            return NULL;
        *cache = (fl_chunk_cache){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .arrived = PTHREAD_COND_INITIALIZER,
                                   .environment = environment,
                                   .limit = FIRST_LIMIT };
        if (fl_arena_on_free(&environment->arena, free_cache, cache, NULL) != FL_OK)
            return NULL;
    }
    cache->most += MOST_BYTES;
    return environment->chunks = cache;
}

fl_pin *fl_chunk_cache_add_pin(fl_chunk_cache *cache)
{
    fl_pin *pin = aligned_alloc(FL_ALIGNMENT, sizeof *pin);
    if (!pin)
        return NULL;
    pthread_mutex_lock(&cache->lock);
    *pin = (fl_pin){ .next = cache->pins };
    cache->pins = pin;
    pthread_mutex_unlock(&cache->lock);
    return pin;
}

void fl_chunk_cache_remove_pin(fl_chunk_cache *cache, fl_pin *pin)
{
    pthread_mutex_lock(&cache->lock);
    fl_pin **link = &cache->pins;
    while (*link != pin)
        link = &(*link)->next;
    *link = pin->next;
    pthread_mutex_unlock(&cache->lock);
    free(pin);
}

/*
 * A reader sets its pin and then looks at the chunk again, and evict() clears the chunk and then looks at the
 * pins. These steps are sequentially consistent, so at least one of the two sees the other.
 */
const fl_loaded_chunk *fl_chunk_cache_pin(fl_pin *pin, const fl_chunk *chunk)
{
    fl_loaded_chunk *loaded = chunk->loaded;
    if (loaded != atomic_load_explicit(&pin->held, memory_order_relaxed)) {
        pin->held = loaded;
        if (chunk->loaded != loaded) {
            pin->held = NULL;
            return NULL;
        }
        if (loaded && !atomic_load_explicit(&loaded->was_used, memory_order_relaxed))
            atomic_store_explicit(&loaded->was_used, true, memory_order_relaxed);
    }
    return loaded;
}

static bool evict(fl_chunk_cache *cache, fl_loaded_chunk *loaded)
{
    loaded->chunk->loaded = NULL;
    for (const fl_pin *pin = cache->pins; pin; pin = pin->next) {
        if (pin->held == loaded) {
            loaded->chunk->loaded = loaded;
            return false;
        }
    }
    cache->evicted_bytes += cost_of(loaded);
    loaded->chunk->evicted_at = cache->evicted_bytes;
    loaded->bytes = atomic_exchange(&cache->spare, loaded->bytes);
    fl_loaded_chunk_free(loaded);
    return true;
}

/* Oldest first, but a chunk that was used since its last turn gets another. */
static void make_room(fl_chunk_cache *cache, size_t bytes)
{
    size_t limit = cache->limit + (size_t)cache->environment->block_room;
    for (size_t turns = 2 * cache->count; turns > 0 && cache->oldest && cache->bytes + bytes > limit;
         turns--) {
        fl_loaded_chunk *loaded = dequeue(cache);
        bool was_used = atomic_exchange_explicit(&loaded->was_used, false, memory_order_relaxed);
        if ((was_used && turns > cache->count + 1) || !evict(cache, loaded))
            enqueue(cache, loaded);
    }
}

bool fl_chunk_cache_claim(fl_chunk_cache *cache, fl_chunk *chunk)
{
    pthread_mutex_lock(&cache->lock);
    bool is_claimed = !chunk->loaded && !chunk->is_loading;
    if (is_claimed)
        chunk->is_loading = true;
    pthread_mutex_unlock(&cache->lock);
    return is_claimed;
}

void fl_chunk_cache_wait(fl_chunk_cache *cache, const fl_chunk *chunk)
{
    pthread_mutex_lock(&cache->lock);
    while (chunk->is_loading)
        pthread_cond_wait(&cache->arrived, &cache->lock);
    pthread_mutex_unlock(&cache->lock);
}

void fl_chunk_cache_put(fl_chunk_cache *cache, fl_chunk *chunk, fl_loaded_chunk *loaded, fl_pin *pin)
{
    pthread_mutex_lock(&cache->lock);
    if (pin)
        pin->held = loaded;
    if (loaded) {
        /* The cache grows when a chunk comes back that a larger one would have kept. */
        if (chunk->evicted_at && cache->evicted_bytes - chunk->evicted_at < cache->most - cache->limit)
            cache->limit = FL_MIN(2 * cache->limit, cache->most);
        make_room(cache, cost_of(loaded));
        loaded->chunk = chunk;
        loaded->was_used = true; /* Or a chunk read ahead would go before the ones already done with. */
        enqueue(cache, loaded);
        chunk->loaded = loaded;
    }
    chunk->is_loading = false;
    pthread_cond_broadcast(&cache->arrived);
    pthread_mutex_unlock(&cache->lock);
}
