#include "model/profile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "model/node.h"

/* Asking the kernel costs two system calls, so shorter waits than this pass for work. */
#define CHECK_INTERVAL (50 * FL_MICROSECOND)

/* A sample starts with every run and thins out, so that a short job's figures are good too. */
enum {
    RUNS_PER_THINNING = 64,
    MOST_WEIGHT = 64
};

fl_timed_stage *fl_profile_add_stage(fl_profile *profile, fl_stage_kind kind, const fl_node *node)
{
    static const char *const names[] = {
        [FL_STAGE_RENDERING] = "rendering",        [FL_STAGE_BATCHING] = "batching",
        [FL_STAGE_COUNTING] = "counting",          [FL_STAGE_PEER_WAIT] = "waiting_for_peer",
        [FL_STAGE_DATA_WAIT] = "waiting_for_data",
    };
    fl_timed_stage *stage = profile ? fl_arena_new(profile->arena, 1, sizeof *stage) : NULL;
    if (!stage)
        return NULL;
    fl_timed_stage *last = profile->last_stage;
    *stage = (fl_timed_stage){ .number = last ? last->number + 1 : 0,
                               .kind = kind,
                               .name = node ? node->def->name : names[kind],
                               .node = node,
                               .function = node ? fl_node_function(node) : NULL };
    *(last ? &last->next : &profile->stages) = stage;
    return profile->last_stage = stage;
}

const fl_timed_stage *fl_profile_add_rendering(fl_profile *profile, const fl_timed_stage *before)
{
    const fl_timed_stage *op = before->next;
    while (op && !op->node->def->amends)
        op = op->next;
    fl_timed_stage *stage = op ? fl_profile_add_stage(profile, FL_STAGE_RENDERING, NULL) : NULL;
    if (stage)
        stage->first_op = op;
    return stage;
}

const fl_timed_stage *fl_profile_stage_of(const fl_profile *profile, const fl_node *node)
{
    const fl_timed_stage *stage = profile->stages;
    while (stage && stage->node != node)
        stage = stage->next;
    return stage;
}

fl_status fl_profile_create(fl_profiling profiling, fl_arena *arena, fl_profile **out, fl_error *err)
{
    fl_profile *profile = *out = fl_arena_new(arena, 1, sizeof *profile);
    if (!profile)
        return fl_fail_memory(err);
    *profile =
        (fl_profile){ .arena = arena, .created = fl_now(), .samples = profiling == FL_PROFILE_SAMPLED };
    if (profiling != FL_PROFILE_TRACE)
        return FL_OK;
    /* Pages that no event reaches are never touched. */
    profile->events = calloc(FL_MOST_TRACE_EVENTS, sizeof *profile->events);
    return profile->events ? fl_arena_on_free(arena, free, profile->events, err) : fl_fail_memory(err);
}

fl_status fl_profile_start(fl_profile *profile, int threads, fl_error *err)
{
    fl_arena *arena = profile->arena;
    profile->counting = fl_profile_add_stage(profile, FL_STAGE_COUNTING, NULL);
    profile->peer_wait = fl_profile_add_stage(profile, FL_STAGE_PEER_WAIT, NULL);
    profile->batching = fl_profile_add_stage(profile, FL_STAGE_BATCHING, NULL);
    profile->data_wait = fl_profile_add_stage(profile, FL_STAGE_DATA_WAIT, NULL);
    profile->probes = fl_arena_alloc(arena, (size_t)threads * sizeof *profile->probes);
    for (int i = 0; i < threads && !arena->failed; i++) {
        /* Padded, so that threads share no cache line. */
        size_t size =
            fl_round_up((size_t)(profile->last_stage->number + 1) * sizeof(fl_stage_tally), FL_ALIGNMENT);
        void *tallies = fl_arena_alloc(arena, size);
        profile->probes[i] = (fl_probe){ profile, tallies ? memset(tallies, 0, size) : NULL, .weight = 1 };
    }
    profile->probe_count = threads;
    profile->started = fl_now();
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

fl_probe *fl_probe_for_run(fl_probe *probe, bool is_rare)
{
    if (!probe || !probe->profile->samples)
        return probe;
    uint64_t run = probe->runs++;
    uint64_t weight = is_rare ? 1 : FL_MIN(run / RUNS_PER_THINNING + 1, MOST_WEIGHT);
    probe->weight = (int64_t)weight;
    /* Steps of the golden ratio are spread evenly, and fall in with no batch's rhythm. */
    return run * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX / weight ? probe : NULL;
}

static void add_event(fl_profile *profile, const fl_timed_stage *stage, int thread, int64_t start,
                      int64_t duration, bool is_summed)
{
    if (!profile->events ||
        atomic_load_explicit(&profile->event_count, memory_order_relaxed) > FL_MOST_TRACE_EVENTS)
        return;
    int64_t number = atomic_fetch_add_explicit(&profile->event_count, 1, memory_order_relaxed);
    if (number >= FL_MOST_TRACE_EVENTS)
        return;
    fl_trace_event *event = &profile->events[number];
    event->start = start;
    event->duration = duration;
    event->thread = thread;
    event->is_summed = is_summed;
    atomic_store_explicit(&event->stage, stage, memory_order_release);
}

static int64_t advance_waits(fl_profile *profile)
{
    fl_waits *waits = &profile->waits;
    int64_t now = fl_now(), passed = now - profile->started - waits->elapsed;
    waits->elapsed += passed;
    waits->for_data += profile->waiting_since ? passed : 0;
    *(profile->waiting_since ? &waits->idle : &waits->on_consumer) += passed * profile->idle_workers;
    return now;
}

void fl_profile_count_idle(fl_profile *profile, int change)
{
    advance_waits(profile);
    profile->idle_workers += change;
}

void fl_profile_note_consumer(fl_profile *profile, bool is_waiting)
{
    int64_t now = advance_waits(profile), since = profile->waiting_since;
    if (since && !is_waiting)
        add_event(profile, profile->data_wait, profile->probe_count, since, now - since, false);
    profile->waiting_since = !is_waiting ? 0 : since ? since : now;
    profile->reported = profile->waits;
}

/* How long the thread has been off its CPU since the last check, and whether it chose to be. */
static int64_t time_away(fl_probe *probe, int64_t now, bool *slept)
{
    struct timespec cpu;
    struct rusage usage;
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) != 0 || getrusage(RUSAGE_THREAD, &usage) != 0)
        return 0;
    int64_t away = now - probe->checked.time - (fl_nanoseconds(cpu) - probe->checked.cpu_time);
    *slept = usage.ru_nvcsw != probe->checked.sleeps;
    probe->checked.time = now;
    probe->checked.cpu_time = fl_nanoseconds(cpu);
    probe->checked.sleeps = usage.ru_nvcsw;
    return FL_MAX(away, 0);
}

/* A caller's function may sleep for any reason, such as Python's lock. */
static bool sleeps_on_storage(const fl_timed_stage *stage)
{
    return stage->kind == FL_STAGE_CACHE || (stage->kind == FL_STAGE_READER && !stage->function);
}

int64_t fl_probe_switch(fl_probe *probe, const fl_timed_stage *stage)
{
    int64_t now = fl_now(), spent = now - probe->since;
    bool slept = false;
    /* The earlier turns since the last check were too short to hold a wait. */
    int64_t away = now - probe->checked.time >= CHECK_INTERVAL ? time_away(probe, now, &slept) : 0;
    away = FL_MIN(away, spent) * probe->weight;
    spent *= probe->weight;
    if (probe->current) {
        int64_t cpu_wait = slept ? 0 : away,
                storage_wait = slept && sleeps_on_storage(probe->current) ? away : 0;
        fl_tally_add(&probe->cpu_wait, cpu_wait);
        fl_tally_add(&probe->storage_wait, storage_wait);
        fl_tally_add(&probe->stages[probe->current->number].time, spent - cpu_wait - storage_wait);
        probe->busy += spent - cpu_wait;
    }
    probe->current = stage;
    return probe->since = now;
}

void fl_probe_trace_sum(fl_probe *probe, const fl_timed_stage *stage, int64_t start, int64_t duration)
{
    add_event(probe->profile, stage, (int)(probe - probe->profile->probes), start, duration, true);
}

fl_visit fl_probe_enter(fl_probe *probe, const fl_timed_stage *stage)
{
    const fl_timed_stage *outer = probe->current;
    return (fl_visit){ outer, fl_probe_switch(probe, stage) };
}

void fl_probe_leave(fl_probe *probe, fl_visit visit)
{
    const fl_timed_stage *stage = probe->current;
    int64_t now = fl_probe_switch(probe, visit.outer);
    if (stage == visit.outer)
        return;
    fl_tally_add(&probe->stages[stage->number].calls, probe->weight);
    add_event(probe->profile, stage, (int)(probe - probe->profile->probes), visit.start, now - visit.start,
              false);
}
