/* YAJL does not check its allocations. If all that it holds is in an arena, it can be left at any point. */
#pragma once

#include <setjmp.h>

#include <yajl/yajl_parse.h>

#include "base/arena.h"

typedef struct fl_json_memory {
    fl_arena *arena;
    jmp_buf exhausted; /* Set it before anything else. */
} fl_json_memory;

/* Jumps if `block` is NULL. */
static inline void *fl_json_checked(fl_json_memory *memory, void *block)
{
    if (!block)
        longjmp(memory->exhausted, 1);
    return block;
}

/* It needs no freeing. */
yajl_handle fl_json_parser(fl_json_memory *memory, const yajl_callbacks *callbacks, void *context);

/* FL_ERR_DATA, with what YAJL found wrong at this offset. */
FL_NODISCARD fl_status fl_json_fail(yajl_handle yajl, size_t offset, fl_error *err);
