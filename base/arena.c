#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* The fault tests give each allocation a chunk of its own, so that they can make each one fail. */
#ifndef FL_ARENA_CHUNK_EACH
#define FL_ARENA_CHUNK_EACH false
#endif

enum {
    FIRST_CHUNK = 16 << 10,
    FIRST_ITEMS = 8,
    /* One huge allocation must not pin its scratch memory for the rest of the run. */
    MOST_KEPT = 96 << 20
};

typedef struct fl_arena_chunk {
    struct fl_arena_chunk *older;
    size_t capacity;
    _Alignas(FL_ALIGNMENT) char bytes[];
} fl_arena_chunk;

typedef struct fl_arena_cleanup {
    struct fl_arena_cleanup *older;
    void (*run)(void *);
    void *object;
} fl_arena_cleanup;

static void rewind_newest_chunk(fl_arena *arena)
{
    arena->next = arena->chunks->bytes;
    arena->end = arena->next + arena->chunks->capacity;
    ASAN_POISON_MEMORY_REGION(arena->next, arena->chunks->capacity);
}

/* Each chunk is at least twice the last, so the newest alone soon holds all that is used between resets. */
static size_t least_capacity(const fl_arena *arena)
{
    return arena->chunks ? FL_MIN(arena->chunks->capacity * 2, MOST_KEPT) : FIRST_CHUNK;
}

static bool grow(fl_arena *arena, size_t size)
{
    size_t least = FL_ARENA_CHUNK_EACH ? 1 : least_capacity(arena);
    size_t capacity = fl_round_up(FL_MAX(size, least), FL_ALIGNMENT);
    fl_arena_chunk *chunk =
        size < SIZE_MAX / 2 ? aligned_alloc(FL_ALIGNMENT, sizeof *chunk + capacity) : NULL;
    if (!chunk) {
        arena->failed = true;
        return false;
    }
    chunk->older = arena->chunks;
    chunk->capacity = capacity;
    arena->chunks = chunk;
    rewind_newest_chunk(arena);
    return true;
}

static void *take(fl_arena *arena, size_t size, size_t alignment)
{
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || size > (size_t)(arena->end - arena->next) - padding || FL_ARENA_CHUNK_EACH) {
        if (!grow(arena, size))
            return NULL;
        padding = 0;
    }
    char *memory = arena->next + padding;
    arena->next = memory + size;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *fl_arena_alloc(fl_arena *arena, size_t size)
{
    return take(arena, size, FL_ALIGNMENT);
}

void *fl_arena_new(fl_arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    void *memory = take(arena, total, _Alignof(max_align_t));
    return memory ? memset(memory, 0, total) : NULL;
}

char *fl_arena_text(fl_arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

char *fl_arena_printf(fl_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = take(arena, size, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

/* The capacity is not stored: it is the next power of two. */
void *fl_arena_grow(fl_arena *arena, void *items, size_t count, size_t size)
{
    if (count > 0 && (count < FIRST_ITEMS || (count & (count - 1)) != 0))
        return items;
    void *larger = take(arena, FL_MAX(2 * count, FIRST_ITEMS) * size, _Alignof(max_align_t));
    return larger && count > 0 ? memcpy(larger, items, count * size) : larger;
}

fl_status fl_arena_on_free(fl_arena *arena, void (*cleanup)(void *), void *object, fl_error *err)
{
    fl_arena_cleanup *entry = fl_arena_new(arena, 1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        return fl_fail_memory(err);
    }
    *entry = (fl_arena_cleanup){ arena->cleanups, cleanup, object };
    arena->cleanups = entry;
    return FL_OK;
}

static void free_chunks(fl_arena_chunk *chunk)
{
    while (chunk) {
        fl_arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void fl_arena_reset(fl_arena *arena)
{
    if (!arena->chunks || arena->cleanups || arena->chunks->capacity > MOST_KEPT) {
        size_t resets = arena->resets;
        fl_arena_free(arena);
        arena->resets = resets + 1;
        return;
    }
    arena->resets++;
    free_chunks(arena->chunks->older);
    arena->chunks->older = NULL;
    arena->failed = false;
    rewind_newest_chunk(arena);
}

void fl_arena_free(fl_arena *arena)
{
    for (fl_arena_cleanup *entry = arena->cleanups; entry; entry = entry->older)
        entry->run(entry->object);
    free_chunks(arena->chunks);
    *arena = (fl_arena){ 0 };
}
