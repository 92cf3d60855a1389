/* Reference-counted memory, reused through a pool. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/numbers.h"

typedef struct fl_pool fl_pool;

typedef struct fl_block {
    atomic_long references;
    fl_pool *pool;
    struct fl_block *next_idle;
    struct fl_block *annex; /* Optional: a block whose reference goes when this one does. */
    size_t capacity;
    _Alignas(FL_ALIGNMENT) char bytes[];
} fl_block;

/* It keeps about `spare_bytes` of idle blocks, or a few of the largest. NULL when memory runs out. */
fl_pool *fl_pool_create(size_t spare_bytes);

/* Blocks still in use stay valid, and are freed when released. Accepts NULL. */
void fl_pool_close(fl_pool *pool);

/* A block with one reference. It never waits for one to come back; NULL when memory runs out. */
fl_block *fl_pool_take(fl_pool *pool, size_t size);

static inline fl_block *fl_block_retain(fl_block *block)
{
    atomic_fetch_add_explicit(&block->references, 1, memory_order_relaxed);
    return block;
}

/* Accepts NULL. */
void fl_block_release(fl_block *block);
