/*
 * Where a plan's time goes. Each thread has a probe, which charges every moment to the innermost stage that
 * the thread is in. Without profiling there are no probes, and an untaken branch is all that is left.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/arena.h"

#define FL_MOST_TRACE_EVENTS 500000

typedef enum fl_stage_kind {
    FL_STAGE_READER,
    FL_STAGE_SERIAL_READER, /* It has one thread of its own. */
    FL_STAGE_CACHE,
    FL_STAGE_OP,
    FL_STAGE_RENDERING,
    FL_STAGE_BATCHING, /* And whatever else a worker does between the other stages. */
    FL_STAGE_COUNTING,
    FL_STAGE_PEER_WAIT,
    FL_STAGE_DATA_WAIT /* The consumer's; only in traces. */
} fl_stage_kind;

typedef struct fl_timed_stage {
    struct fl_timed_stage *next;
    int number;
    fl_stage_kind kind;
    const char *name;
    const struct fl_node *node;            /* NULL if it is none of the job's. */
    const char *function;                  /* The caller's function that it runs, if any. */
    const struct fl_timed_stage *first_op; /* Of a rendering, whose ops are the stages from there up to it. */
} fl_timed_stage;

/* In nanoseconds. Only the probe's thread writes these. */
typedef _Atomic int64_t fl_tally;

typedef struct fl_stage_tally {
    fl_tally time, calls;
} fl_stage_tally;

typedef struct fl_probe {
    _Alignas(64) struct fl_profile *profile;
    fl_stage_tally *stages; /* By number. Their time leaves out the two waits below. */
    fl_tally storage_wait, cpu_wait;
    fl_tally miss_time; /* The part of `busy` that went on rows that a cache lacked. */
    int64_t busy;       /* In stages or waiting on storage. */
    int64_t weight;     /* How many runs the present one stands for. */
    uint64_t runs;      /* Offered to fl_probe_for_run() so far. */

    const fl_timed_stage *current;   /* NULL between runs. */
    const fl_timed_stage *rendering; /* Of the chain being run; NULL if it has none. */
    int64_t since;
    struct {
        int64_t time, cpu_time, sleeps;
    } checked; /* When the kernel was last asked about this thread. */
} fl_probe;

typedef struct fl_trace_event {
    const fl_timed_stage *_Atomic stage; /* Set last. */
    int64_t start, duration;
    int thread;     /* A probe's number. The consumer comes after the last. */
    bool is_summed; /* Of many short turns within the stage around it. */
} fl_trace_event;

/* In nanoseconds since the workers started; the workers' figures are sums. */
typedef struct fl_waits {
    int64_t elapsed;
    int64_t for_data;    /* The consumer's. */
    int64_t on_consumer; /* Workers with nothing to do while the consumer had a batch. */
    int64_t idle;        /* The same while it was waiting too. */
} fl_waits;

typedef struct fl_profile {
    fl_arena *arena;
    fl_timed_stage *stages, *last_stage;
    const fl_timed_stage *batching, *counting, *peer_wait, *data_wait;
    int64_t created, started;
    fl_probe *probes;
    int probe_count;
    bool samples;

    fl_trace_event *events; /* NULL unless there is a trace. */
    _Atomic int64_t event_count;

    /* Under the executor's lock. */
    fl_waits waits;
    int idle_workers;
    int64_t waiting_since; /* 0 while the consumer is not waiting. */

    fl_waits reported; /* The consumer's own copy, as of its last call. */
} fl_profile;

/* It lives in `arena`. */
FL_NODISCARD fl_status fl_profile_create(fl_profiling profiling, fl_arena *arena, fl_profile **out,
                                         fl_error *err);

/* While planning. NULL if `profile` is, or if memory runs out, which fl_profile_start() then reports. */
fl_timed_stage *fl_profile_add_stage(fl_profile *profile, fl_stage_kind kind, const struct fl_node *node);

/* Add the rendering of the ops that were added after `before`; NULL if none of them leaves work to it. */
const fl_timed_stage *fl_profile_add_rendering(fl_profile *profile, const fl_timed_stage *before);

const fl_timed_stage *fl_profile_stage_of(const fl_profile *profile, const struct fl_node *node);

/* Make a probe for each thread, and start the clock. */
FL_NODISCARD fl_status fl_profile_start(fl_profile *profile, int threads, fl_error *err);

/*
 * The probe to use for a worker's next run, or NULL if the sample leaves it out. A run that `is_rare` is
 * always timed, and stands only for itself. `probe` may be NULL.
 */
fl_probe *fl_probe_for_run(fl_probe *probe, bool is_rare);

/* Under the executor's lock: `change` more workers are idle; the consumer starts or stops waiting. */
void fl_profile_count_idle(fl_profile *profile, int change);
void fl_profile_note_consumer(fl_profile *profile, bool is_waiting);

/* Charge the time so far, and go on in `stage`, with no call counted and no event. Returns the time now. */
int64_t fl_probe_switch(fl_probe *probe, const fl_timed_stage *stage);

/* Put in the trace, from `start`, the sum of the turns that fl_probe_switch() gave to `stage`. */
void fl_probe_trace_sum(fl_probe *probe, const fl_timed_stage *stage, int64_t start, int64_t duration);

static inline void fl_tally_add(fl_tally *tally, int64_t amount)
{
    atomic_store_explicit(tally, atomic_load_explicit(tally, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* One call of a stage. */
typedef struct fl_visit {
    const fl_timed_stage *outer;
    int64_t start;
} fl_visit;

fl_visit fl_probe_enter(fl_probe *probe, const fl_timed_stage *stage);
void fl_probe_leave(fl_probe *probe, fl_visit visit);

/* The same for a probe that may be NULL, in which case `stage` is not evaluated. */
#define FL_VISIT_BEGIN(probe, stage)                                                                         \
    (__builtin_expect((probe) != NULL, 0) ? fl_probe_enter(probe, stage) : (fl_visit){ 0 })

static inline void fl_visit_end(fl_probe *probe, fl_visit visit)
{
    if (__builtin_expect(probe != NULL, 0))
        fl_probe_leave(probe, visit);
}
