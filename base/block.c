#include "base/block.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/threads.h"

enum {
    PAGE = 4 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_KEPT = 4
};

struct fl_pool {
    pthread_mutex_t lock;
    fl_block *idle; /* Newest first: that one is the likeliest to be in the CPU's cache. */
    size_t idle_bytes, spare_bytes, largest;
    long users; /* The owner, and each block in use. */
    bool closed;
    unsigned fork_generation;
};

fl_pool *fl_pool_create(size_t spare_bytes)
{
    fl_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (fl_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
                           .spare_bytes = spare_bytes,
                           .users = 1,
                           .fork_generation = fl_fork_generation() };
    return pool;
}

/* Large blocks bypass malloc(), whose arenas would keep them long after they are freed. */
static fl_block *allocate(size_t size)
{
    size_t total = fl_round_up(sizeof(fl_block) + size, PAGE);
    fl_block *block;
    if (total < HUGE_PAGE) {
        block = aligned_alloc(FL_ALIGNMENT, total);
    } else {
        total = fl_round_up(total, HUGE_PAGE);
        block = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED)
            return NULL;
        madvise(block, total, MADV_HUGEPAGE);
    }
    if (block)
        block->capacity = total - sizeof *block;
    return block;
}

static void free_blocks(fl_block *block)
{
    while (block) {
        fl_block *next = block->next_idle;
        if (sizeof *block + block->capacity < HUGE_PAGE)
            free(block);
        else
            munmap(block, sizeof *block + block->capacity);
        block = next;
    }
}

/* Unlinks the oldest idle blocks, as many as the pool has no room for. */
static fl_block *take_surplus(fl_pool *pool)
{
    size_t room = pool->closed ? 0 : pool->spare_bytes + LARGEST_KEPT * pool->largest;
    if (pool->idle_bytes <= room)
        return NULL;
    fl_block **link = &pool->idle;
    for (pool->idle_bytes = 0; pool->idle_bytes + (*link)->capacity <= room; link = &(*link)->next_idle)
        pool->idle_bytes += (*link)->capacity;
    fl_block *surplus = *link;
    *link = NULL;
    return surplus;
}

static void leave_and_unlock(fl_pool *pool)
{
    fl_block *surplus = take_surplus(pool);
    bool was_last = --pool->users == 0;
    pthread_mutex_unlock(&pool->lock);
    free_blocks(surplus);
    if (was_last) {
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

void fl_pool_close(fl_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    leave_and_unlock(pool);
}

fl_block *fl_pool_take(fl_pool *pool, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    pthread_mutex_lock(&pool->lock);
    fl_block **link = &pool->idle;
    while (*link && ((*link)->capacity < size || (*link)->capacity > 2 * size + PAGE))
        link = &(*link)->next_idle;
    fl_block *block = *link;
    if (block) {
        *link = block->next_idle;
        pool->idle_bytes -= block->capacity;
    } else {
        block = allocate(size);
    }
    if (block) {
        atomic_init(&block->references, 1);
        block->pool = pool;
        block->annex = NULL;
        pool->largest = FL_MAX(pool->largest, block->capacity);
        pool->users++;
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

void fl_block_release(fl_block *block)
{
    if (!block || atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) != 1)
        return;
    fl_block_release(block->annex);
    fl_pool *pool = block->pool;
    if (pool->fork_generation != fl_fork_generation()) {
        /* The lock may be held by a thread that the fork left behind. */
        block->next_idle = NULL;
        free_blocks(block);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    block->next_idle = pool->idle;
    pool->idle = block;
    pool->idle_bytes += block->capacity;
    leave_and_unlock(pool);
}
