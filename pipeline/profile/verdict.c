#include "pipeline/profile/verdict.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "model/node.h"
#include "ops/view/view.h"

static int percent(int64_t part, int64_t whole)
{
    return (int)FL_MIN(100 * (double)part / (double)FL_MAX(whole, 1) + 0.5, 100);
}

/* A moment of a lone thread holds up as much as a moment of all the workers. */
static int64_t weight_of(const fl_totals *totals, const fl_timed_stage *stage)
{
    return totals->stages[stage->number].time * (stage->kind == FL_STAGE_SERIAL_READER ? totals->workers : 1);
}

static const fl_timed_stage *heaviest_stage(const fl_totals *totals)
{
    const fl_timed_stage *heaviest = totals->profile->stages;
    for (const fl_timed_stage *stage = heaviest; stage; stage = stage->next)
        if (weight_of(totals, stage) > weight_of(totals, heaviest))
            heaviest = stage;
    return heaviest;
}

static const fl_timed_stage *first_of_kind(const fl_profile *profile, fl_stage_kind kind)
{
    const fl_timed_stage *stage = profile->stages;
    while (stage && stage->kind != kind)
        stage = stage->next;
    return stage;
}

static const char *advice_for_op(const fl_profile *profile, const fl_timed_stage *stage)
{
    const fl_timed_stage *cache = first_of_kind(profile, FL_STAGE_CACHE);
    const fl_def *def = stage->node->def;
    if (def->amends & FL_AMENDS_DECODE && def->random)
        return "use `decode` and a `cache` in its place, with the crop after them";
    if (def->amends & FL_AMENDS_DECODE && !cache && !first_of_kind(profile, FL_STAGE_SERIAL_READER))
        return "add `cache` after `decode`, or `cache: auto` at the top of the job, so that each image is "
               "decoded once";
    if (def->random)
        return "run it on smaller inputs or fewer rows, or give the job more CPUs";
    if (cache && cache->number < stage->number)
        return "move it before the `cache` if nothing random precedes it, or give the job more CPUs";
    return "run it on smaller inputs or before a `cache`, or give the job more CPUs";
}

static const char *advice_for(const fl_profile *profile, const fl_timed_stage *stage)
{
    if (stage->function && stage->kind != FL_STAGE_SERIAL_READER)
        return "use something built in instead, or give it a `version` and put a `cache` after it";
    if (stage->node && stage->kind == FL_STAGE_OP)
        return advice_for_op(profile, stage);
    switch (stage->kind) {
    case FL_STAGE_READER:
        return "put a `cache` after it, or give the job more CPUs";
    case FL_STAGE_SERIAL_READER:
        return "it gives one row at a time, so more workers cannot help: move work from it into later stages";
    case FL_STAGE_RENDERING:
        return "make the images smaller, resize them before a `cache`, or deliver uint8 and normalize on the "
               "device";
    case FL_STAGE_COUNTING:
        return "run it again, since a TFRecord file's index is built only once";
    case FL_STAGE_PEER_WAIT:
        return "workers wait for rows that another is inflating or caching, so split the data into more "
               "files, or "
               "store it uncompressed";
    default:
        return "rows are only being copied, so make them smaller, or the batches larger";
    }
}

static fl_verdict blame_stage(const fl_totals *totals, const fl_timed_stage *stage, fl_arena *arena)
{
    const char *what = stage->function ? fl_arena_printf(arena, "the function '%s'", stage->function)
                       : stage->node   ? fl_arena_printf(arena, "%s", fl_node_mention(stage->node).message)
                       : stage->kind == FL_STAGE_RENDERING ? "the rendering of the fused image ops"
                       : stage->kind == FL_STAGE_COUNTING  ? "counting the rows"
                       : stage->kind == FL_STAGE_PEER_WAIT ? "shared work"
                                                           : stage->name;
    return (fl_verdict){ stage->name,
                         fl_arena_printf(arena, "The bottleneck is %s, with %d%% of the work: %s.",
                                         what ? what : "",
                                         percent(totals->stages[stage->number].time, totals->busy),
                                         fl_advice(advice_for(totals->profile, stage)).message) };
}

static fl_verdict blame_misses(const fl_totals *totals, fl_arena *arena)
{
    const char *advice = totals->later_misses > 0
                             ? "they went on after the first epoch, so `resize` before the cache, raise its "
                               "`size` or turn on `spilling`"
                             : "the cache was being filled, so profile the job again now that it is warm";
    return (fl_verdict){ "cache_misses",
                         fl_arena_printf(arena,
                                         "The bottleneck is cache misses, with %d%% of the work on %" PRId64
                                         " rows: %s.",
                                         percent(totals->miss_time, totals->busy), totals->misses, advice) };
}

static fl_verdict blame_storage(const fl_totals *totals, fl_arena *arena)
{
    bool is_remote = totals->traffic.waited > totals->storage_wait / 2;
    const char *cache =
        first_of_kind(totals->profile, FL_STAGE_CACHE) ? "give the cache more memory" : "add a `cache`";
    return (fl_verdict){
        "storage",
        fl_arena_printf(
            arena, "The bottleneck is storage, with %d%% of the work spent waiting for reads: %s, %s, or %s.",
            percent(totals->storage_wait, totals->busy),
            is_remote ? "pack small objects into shards" : "use more workers than CPUs", cache,
            is_remote ? "run nearer to the store" : "move the data to a faster disk")
    };
}

fl_verdict fl_judge(const fl_totals *totals, fl_arena *arena)
{
    const fl_profile *profile = totals->profile;
    fl_waits waits = profile->reported;
    int64_t startup = profile->started - profile->created;
    if (startup > FL_MAX(waits.elapsed, FL_SECOND))
        return (fl_verdict){
            "startup", fl_arena_printf(arena,
                                       "The bottleneck is starting, with %d%% of the time spent before the "
                                       "first row: run more epochs, or give an image folder a `manifest`.",
                                       percent(startup, startup + waits.elapsed))
        };
    /* Workers that are busy most of the time are still fast enough if nobody waits for them. */
    if (waits.for_data < waits.elapsed / 10 || waits.on_consumer > totals->workers * waits.elapsed / 2)
        return (fl_verdict){ "consumer",
                             fl_arena_printf(
                                 arena,
                                 "The bottleneck is the consumer, which waited for data %d%% of the "
                                 "time: speed up what is done with each batch, since the job keeps up.",
                                 percent(waits.for_data, waits.elapsed)) };
    if (totals->miss_time > totals->busy / 2)
        return blame_misses(totals, arena);
    const fl_timed_stage *stage = heaviest_stage(totals);
    return totals->storage_wait <= weight_of(totals, stage) ? blame_stage(totals, stage, arena)
                                                            : blame_storage(totals, arena);
}
