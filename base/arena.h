/* Memory that is released all at once, or reset and used again as scratch. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* A zeroed arena is ready for use. */
typedef struct fl_arena {
    char *next, *end;
    struct fl_arena_chunk *chunks;
    struct fl_arena_cleanup *cleanups;
    size_t resets; /* While it stays the same, so does all that was taken. */
    bool failed;   /* Set by any failed allocation, so that a builder can check once at its end. */
} fl_arena;

/* Uninitialised and aligned to FL_ALIGNMENT. All of these return NULL when memory runs out. */
void *fl_arena_alloc(fl_arena *arena, size_t size);

/* Zeroed, and packed more tightly. */
void *fl_arena_new(fl_arena *arena, size_t count, size_t size);
char *fl_arena_text(fl_arena *arena, const char *text, size_t length);
char *fl_arena_printf(fl_arena *arena, const char *format, ...) FL_PRINTF(2);

/* Make room for one more in an array of `count` items, which has only ever grown by this. It may move. */
void *fl_arena_grow(fl_arena *arena, void *items, size_t count, size_t size);

/* Call `cleanup` when the arena is freed, last added first. On failure it is called at once. */
FL_NODISCARD fl_status fl_arena_on_free(fl_arena *arena, void (*cleanup)(void *), void *object,
                                        fl_error *err);

/* Forget all allocations but keep the memory, so that steady use allocates nothing. */
void fl_arena_reset(fl_arena *arena);

void fl_arena_free(fl_arena *arena);
