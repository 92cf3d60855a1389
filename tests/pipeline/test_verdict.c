/* The rules of docs/profiling.md, on made-up figures, so that no clock has a say. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/clock.h"
#include "model/node.h"
#include "pipeline/profile/verdict.h"
#include "pipeline/registry.h"

enum {
    WORKERS = 2,
    MOST_STAGES = 5
};

typedef struct timed {
    const char *name; /* In the registry. NULL for a stage that is none of the job's. */
    fl_stage_kind kind;
    int64_t time;
} timed;

/* In milliseconds. The run takes 2,000, and unless `unwaited` says otherwise the caller waits throughout. */
typedef struct figures {
    timed stages[MOST_STAGES]; /* Up to the first that took no time. */
    int64_t startup, unwaited, on_consumer, storage, on_misses;
    int64_t later_misses;
    bool is_brief; /* The run takes 10. */
} figures;

static const fl_node *node_named(const char *name, fl_arena *arena)
{
    const fl_def *const *def = fl_registry;
    while (*def && strcmp((*def)->name, name) != 0)
        def++;
    cr_assert_not_null(*def, "%s", name);
    fl_node *node = fl_arena_new(arena, 1, sizeof *node);
    cr_assert_not_null(node);
    *node = (fl_node){ *def, fl_arena_new(arena, 1, fl_params_size((*def)->params) + 1),
                       .where = "job.yaml, line 7" };
    return node;
}

static void expect_verdict(figures given, const char *bottleneck, const char *words)
{
    const int64_t elapsed = given.is_brief ? 10 : 2000;
    fl_arena arena = { 0 };
    fl_profile profile = {
        &arena,
        .started = given.startup * FL_MILLISECOND,
        .reported = { .elapsed = elapsed * FL_MILLISECOND,
                      .for_data = (elapsed - given.unwaited) * FL_MILLISECOND,
                      .on_consumer = given.on_consumer * FL_MILLISECOND },
    };
    fl_stage_total times[MOST_STAGES] = { 0 };
    fl_totals totals = { &profile,
                         times,
                         .storage_wait = given.storage * FL_MILLISECOND,
                         .busy = given.storage * FL_MILLISECOND,
                         .miss_time = given.on_misses * FL_MILLISECOND,
                         .workers = WORKERS,
                         .misses = 24,
                         .later_misses = given.later_misses };
    for (int i = 0; i < MOST_STAGES && given.stages[i].time > 0; i++) {
        const timed *stage = &given.stages[i];
        const fl_node *node = stage->name ? node_named(stage->name, &arena) : NULL;
        cr_assert_not_null(fl_profile_add_stage(&profile, stage->kind, node));
        times[i].time = stage->time * FL_MILLISECOND;
        totals.busy += times[i].time;
    }
    fl_verdict verdict = fl_judge(&totals, &arena);
    cr_expect_str_eq(verdict.bottleneck, bottleneck, "%s", verdict.sentence);
    cr_expect(strstr(verdict.sentence, words), "no '%s' in: %s", words, verdict.sentence);
    fl_arena_free(&arena);
}

static figures decoding(void)
{
    return (figures){ { { "image_folder", FL_STAGE_READER, 100 },
                        { "decode", FL_STAGE_OP, 600 },
                        { NULL, FL_STAGE_RENDERING, 300 } } };
}

static figures caching(void)
{
    figures run = decoding();
    run.stages[3] = (timed){ "cache", FL_STAGE_CACHE, 200 };
    return run;
}

Test(verdict, the_longest_stage_is_named_with_its_place_and_share)
{
    figures run = decoding();
    expect_verdict(run, "decode", "is decode (job.yaml, line 7), with 60% of the work: add `cache`");
    run.stages[2].time = 601;
    expect_verdict(run, "rendering", "the rendering of the fused image ops, with 46%");
    run.stages[0].time = 602;
    expect_verdict(run, "image_folder", "put a `cache` after it");
}

Test(verdict, the_advice_for_an_op_depends_on_whether_a_cache_could_hold_its_work)
{
    figures run = caching();
    expect_verdict(run, "decode", "run it on smaller inputs or before a `cache`");
    run.stages[4] = (timed){ "gaussian_blur", FL_STAGE_OP, 601 };
    expect_verdict(run, "gaussian_blur", "move it before the `cache`");
    run.stages[4].name = "random_rotation";
    expect_verdict(run, "random_rotation", "on smaller inputs or fewer rows");
}

Test(verdict, a_source_with_one_thread_counts_once_for_each_worker)
{
    figures run = decoding();
    run.stages[0] = (timed){ "stream", FL_STAGE_SERIAL_READER, 600 / WORKERS - 1 };
    expect_verdict(run, "decode", "of the work");
    run.stages[0].time += 2;
    expect_verdict(run, "stream", "more workers cannot help");
}

Test(verdict, storage_must_take_longer_than_any_stage)
{
    figures run = decoding();
    run.storage = 600;
    expect_verdict(run, "decode", "38% of the work");
    run.storage = 601;
    expect_verdict(run, "storage", "more workers than CPUs, add a `cache`");
    run = caching();
    run.storage = 1200;
    expect_verdict(run, "storage", "50% of the work spent waiting for reads");
    expect_verdict(run, "storage", "give the cache more memory");
}

Test(verdict, misses_must_take_over_half_of_the_work_and_then_come_before_storage)
{
    figures run = caching();
    run.storage = 800;
    run.on_misses = 1000;
    expect_verdict(run, "storage", "40% of the work");
    run.on_misses = 1001;
    expect_verdict(run, "cache_misses", "50% of the work on 24 rows: the cache was being filled");
    run.later_misses = 1;
    expect_verdict(run, "cache_misses", "raise its `size`");
}

Test(verdict, a_consumer_that_hardly_waits_or_that_holds_the_workers_up_comes_before_misses)
{
    figures run = caching();
    run.on_misses = 1000;
    run.unwaited = 1800;
    run.on_consumer = 2000;
    expect_verdict(run, "cache_misses", "83% of the work");
    run.unwaited = 1801;
    expect_verdict(run, "consumer", "waited for data 10% of the time");
    run.unwaited = 1000;
    run.on_consumer = 2001;
    expect_verdict(run, "consumer", "waited for data 50% of the time");
}

Test(verdict, a_start_that_is_longer_than_the_run_and_than_a_second_comes_first)
{
    figures run = decoding();
    run.unwaited = 2000;
    run.startup = 2000;
    expect_verdict(run, "consumer", "the job keeps up");
    run.startup = 2001;
    expect_verdict(run, "startup", "50% of the time spent before the first row");
    expect_verdict(run, "startup", "`manifest`");
    run = decoding();
    run.is_brief = true;
    run.startup = 1000;
    expect_verdict(run, "decode", "60% of the work");
    run.startup = 1001;
    expect_verdict(run, "startup", "99% of the time");
}
