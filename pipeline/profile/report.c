/* A profile as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "ops/view/view.h"
#include "pipeline/iterator.h"
#include "pipeline/profile/verdict.h"

static void add_up(fl_totals *totals)
{
    const fl_profile *profile = totals->profile;
    for (const fl_probe *probe = profile->probes; probe < profile->probes + profile->probe_count; probe++) {
        totals->miss_time += probe->miss_time;
        totals->storage_wait += probe->storage_wait;
        totals->cpu_wait += probe->cpu_wait;
        for (int i = 0; i <= profile->last_stage->number; i++) {
            int64_t time = probe->stages[i].time;
            totals->stages[i].time += time;
            totals->stages[i].calls += probe->stages[i].calls;
            totals->busy += time;
        }
    }
    totals->storage_wait += totals->traffic.starved;
    totals->busy += totals->storage_wait;
}

/* Not with %f, whose decimal point is the host program's to choose. */
static void add_seconds(fl_arena *arena, fl_value *parent, const char *key, int64_t time)
{
    fl_value *value = fl_value_add(arena, parent, key, FL_VALUE_PLAIN);
    if (value)
        value->text = fl_arena_printf(arena, "%" PRId64 ".%06" PRId64, time / FL_SECOND,
                                      time % FL_SECOND / FL_MICROSECOND);
}

static void add_stage(fl_arena *arena, fl_value *list, const fl_timed_stage *stage, fl_stage_total total)
{
    fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
    fl_value_add_text(arena, entry, "name", stage->name);
    if (stage->node && stage->node->where)
        fl_value_add_text(arena, entry, "where", stage->node->where);
    if (stage->function)
        fl_value_add_text(arena, entry, "function", stage->function);
    fl_value *fused = stage->first_op ? fl_value_add(arena, entry, "fused", FL_VALUE_LIST) : NULL;
    for (const fl_timed_stage *op = stage->first_op; op && op != stage; op = op->next)
        if (op->node->def->amends & ~(unsigned)FL_AMENDS_DECODE)
            fl_value_add_text(arena, fused, NULL, op->name);
    add_seconds(arena, entry, "seconds", total.time);
    fl_value_add_int(arena, entry, "calls", total.calls);
}

/* getrusage() would include the memory of the program that started this one. */
static void add_memory(fl_arena *arena, fl_value *root)
{
    static const char *const fields[][2] = { { "peak_memory_bytes", "\nVmHWM:" },
                                             { "shared_memory_bytes", "\nRssShmem:" } };
    char *status;
    size_t length;
    fl_read_file("/proc/self/status", 1 << 20, &status, &length);
    for (size_t i = 0; i < FL_COUNT_OF(fields); i++) {
        const char *line = status ? strstr(status, fields[i][1]) : NULL;
        if (line)
            fl_value_add_int(arena, root, fields[i][0],
                             1024 * strtoll(line + strlen(fields[i][1]), NULL, 10));
        else
            fl_value_add(arena, root, fields[i][0], FL_VALUE_NULL);
    }
    free(status);
}

static void add_figures(fl_arena *arena, fl_value *root, const fl_totals *totals)
{
    const fl_profile *profile = totals->profile;
    fl_verdict verdict = fl_judge(totals, arena);
    fl_value_add_text(arena, root, "bottleneck", verdict.bottleneck);
    fl_value_add_text(arena, root, "summary", verdict.sentence);
    fl_value_add_int(arena, root, "workers", totals->workers);
    add_seconds(arena, root, "startup_seconds", profile->started - profile->created);
    add_seconds(arena, root, "seconds", profile->reported.elapsed);
    add_seconds(arena, root, "waited_for_data_seconds", profile->reported.for_data);
    add_seconds(arena, root, "cache_miss_seconds", totals->miss_time);
    fl_value *list = fl_value_add(arena, root, "stages", FL_VALUE_LIST);
    for (const fl_timed_stage *stage = profile->stages; stage; stage = stage->next)
        if (stage->node || totals->stages[stage->number].calls > 0)
            add_stage(arena, list, stage, totals->stages[stage->number]);
    fl_value *waits = fl_value_add(arena, root, "wait_seconds", FL_VALUE_MAP);
    add_seconds(arena, waits, "storage", totals->storage_wait);
    add_seconds(arena, waits, "consumer", profile->reported.on_consumer);
    add_seconds(arena, waits, "cpu", totals->cpu_wait);
    add_seconds(arena, waits, "work", FL_MAX(profile->reported.idle - totals->traffic.starved, 0));
    fl_value *storage = fl_value_add(arena, root, "storage", FL_VALUE_MAP);
    fl_value_add_int(arena, storage, "requests", totals->traffic.requests);
    fl_value_add_int(arena, storage, "bytes", totals->traffic.bytes);
    fl_value_add_int(arena, storage, "retries", totals->traffic.retries);
    add_seconds(arena, storage, "wait_seconds", totals->traffic.waited);
    add_memory(arena, root);
}

fl_status fl_iterator_profile(const fl_iterator *iterator, char **json, fl_error *err)
{
    *json = NULL;
    const fl_profile *profile = iterator->plan->environment.profile;
    if (!profile)
        return fl_fail(err, FL_ERR_USAGE,
                       "this iterator keeps no profile; call fl_job_set_profiling() before making it");
    fl_arena arena = { 0 };
    fl_totals totals = { profile,
                         fl_arena_new(&arena, (size_t)profile->last_stage->number + 1, sizeof *totals.stages),
                         .workers = iterator->plan->environment.workers,
                         .misses = iterator->counters[FL_COUNT_MISSES],
                         .later_misses = iterator->later_misses,
                         .traffic = fl_traffic_of(&iterator->plan->environment, FL_ENDLESS) };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    if (totals.stages) {
        add_up(&totals);
        add_figures(&arena, root, &totals);
    }
    fl_status status = fl_value_to_json(&arena, root, json, err);
    fl_arena_free(&arena);
    return status;
}
