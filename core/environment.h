/* What all the sources, ops and orders of one plan share. It outlives them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/hash.h"

/* A function that the caller has added to the job. */
typedef struct fl_function {
    const struct fl_function *older;
    const char *name;
    fl_callback callback;
    void *user;
} fl_function;

/* Put a copy of `function`, and of its name, at the head of a list. */
FL_NODISCARD fl_status fl_function_add(const fl_function **list, const fl_function *function, fl_arena *arena,
                                       fl_error *err);

/* What is written is kept for good, so sources and ops then refuse losses that training can live with. */
typedef enum fl_writing {
    FL_WRITES_NOTHING,
    FL_WRITES_ROWS,
    FL_WRITES_IMAGES /* The job also encodes images, or its output is a folder of them. */
} fl_writing;

typedef struct fl_environment {
    fl_arena arena; /* Lives as long as the plan. Use it only while planning. */
    uint64_t seed;
    int workers;
    int rank, rank_count; /* As the caller has set them; a count of 0 if it has not. See core/launcher.h. */
    int random_ops;       /* Bound so far: the next one's rank. */
    int random_orders;    /* Likewise. */
    int calls;            /* Likewise, for the uses of these functions. */
    const fl_function *functions;
    const struct fl_node *job;
    fl_writing writing;
    fl_hash
        refusals; /* Of those refusals so far, or zero. A cache's hits skip them, so its key holds this. */
    const char *overwritten;    /* The real path of a folder whose files the output may replace, or NULL. */
    struct fl_profile *profile; /* NULL unless the plan is profiled. */
    struct fl_read_ahead *read_ahead; /* NULL until a reader wants it. */
    atomic_bool cancelled;            /* Long scans and waits check it, and return FL_ERR_CANCELLED. */
    atomic_bool is_awaited; /* A stream's trainer is asking for an item, and not only prefetching. */
    struct fl_warning *_Atomic warnings;
} fl_environment;

/* A key for one more shuffle or sampler, unrelated to any other order's or op's. */
uint64_t fl_next_order_key(fl_environment *environment);

/* Queue a warning, from any thread. Saying it only once is the caller's job. */
void fl_warn(fl_environment *environment, const char *format, ...) FL_PRINTF(2);

/* Hand the queued warnings to `callback`, which may be NULL, oldest first. */
void fl_deliver_warnings(fl_environment *environment, fl_message_callback callback, void *user);

void fl_environment_free(fl_environment *environment);
