/* What a worker lends to the sources and ops it runs for one row. */
#pragma once

#include "base/random.h"
#include "model/profile.h"
#include "model/row.h"

typedef enum fl_counter {
    FL_COUNT_MEMORY_HITS,
    FL_COUNT_DISK_HITS,
    FL_COUNT_MISSES,
    FL_COUNT_ERRORS,
    FL_COUNTERS
} fl_counter;

static inline void fl_counters_move(int64_t *restrict to, int64_t *restrict from)
{
    for (int i = 0; i < FL_COUNTERS; i++) {
        to[i] += from[i];
        from[i] = 0;
    }
}

/*
 * Work for the consumer's thread, done in row order when the row is delivered and never if it was only
 * prefetched. It starts one malloc() block, which the pipeline frees.
 */
typedef struct fl_effect {
    struct fl_effect *next;
    fl_status (*run)(const struct fl_effect *effect, fl_error *err);
} fl_effect;

/* A zeroed list is empty. */
typedef struct fl_effects {
    fl_effect *first, *last;
} fl_effects;

/* A zeroed context is ready for use. */
typedef struct fl_context {
    fl_arena scratch; /* Reset before each row. */
    fl_random random; /* Keyed for the op being applied, if that op is marked random. */
    uint64_t row_key; /* The part of that key which comes from the row. */
    fl_row *row;      /* The one that ops are being applied to, for its origin. */
    int64_t counters[FL_COUNTERS];
    fl_effects effects;
    struct fl_local *locals;
    fl_probe *probe; /* NULL unless the plan is profiled. */
    fl_error error;  /* The message that goes with any failure. */
} fl_context;

/*
 * Give `out` a type and memory. A tensor to be filled arrives either zeroed or pointing at its slot in
 * the batch; the slot is kept if it has this type, and otherwise the memory is scratch.
 */
FL_NODISCARD static inline fl_status fl_output(fl_context *context, fl_tensor *out, const fl_type *type)
{
    if (out->data && fl_type_equal(&out->type, type))
        return FL_OK;
    size_t size = fl_type_bytes(type);
    *out = (fl_tensor){ .type = *type, .data = fl_arena_alloc(&context->scratch, size), .size = size };
    return out->data
               ? FL_OK
               : fl_fail(&context->error, FL_ERR_NO_MEMORY, "out of memory for %s", fl_type_text(type).text);
}

/*
 * This worker's private state for `owner`, kept from row to row: `size` bytes, zeroed at first.
 * `cleanup` is optional, and runs before the plan is freed. NULL when memory runs out.
 */
void *fl_context_local(fl_context *context, const void *owner, size_t size, void (*cleanup)(void *local));

/* Have `rest` called on such a state whenever its worker goes to sleep, with no row in use. */
void fl_context_on_rest(void *local, void (*rest)(void *local));
void fl_context_rest(fl_context *context);

void fl_context_free(fl_context *context);

void fl_effects_add(fl_effects *effects, fl_effect *effect);

/* Move all of `from` to the end of `to`. */
void fl_effects_move(fl_effects *to, fl_effects *from);

/* Run and free them all; the first failure is returned. */
FL_NODISCARD fl_status fl_effects_run(fl_effects *effects, fl_error *err);
void fl_effects_discard(fl_effects *effects);
