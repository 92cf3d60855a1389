/* The model carries sources, cursors and a caller's own ops in any combination. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static void expect_every_epoch(const char *job, const char *expected)
{
    static const int worker_counts[] = { 1, 2, 7 };
    for (size_t i = 0; i < FL_COUNT_OF(worker_counts); i++) {
        fl_iterator *iterator = start(job, worker_counts[i]);
        for (int epoch = 0; epoch < 3; epoch++)
            expect_epoch(iterator, expected);
        fl_iterator_free(iterator);
    }
}

static void expect_refusal(const char *job, const char *expected)
{
    const char *message = refusal(job);
    cr_expect(strstr(message, expected), "%s", message);
}

Test(model, concat_joins_jobs_that_have_their_own_stages)
{
    expect_every_epoch(
        "source: {concat: [{source: {numbers: 5}, stages: [skip: 2]},\n"
        "                  {source: {numbers: {count: 4, first: 10}}, stages: [drop_multiples: 4]}]}\n"
        "stages: [batch: 4]",
        "[2 3 4 10] [11 13]");
}

Test(model, concat_joins_batched_jobs)
{
    expect_every_epoch("source: {concat: [{source: {numbers: 3}, stages: [batch: 2]}, {source: {numbers: 4}, "
                       "stages: [batch: 3]}]}",
                       "[0 1] [2] [0 1 2] [3]");
}

Test(model, a_shard_deals_across_the_parts_of_a_concat)
{
    expect_every_epoch(
        "source: {concat: [{source: {numbers: 3}}, {source: {numbers: {count: 2, first: 10}}}]}\n"
        "shard: {num_shards: 2, shard_id: 1}",
        "1 10 0");
}

Test(model, batches_after_a_filter_are_full)
{
    expect_every_epoch("{source: {numbers: 12}, stages: [drop_multiples: 3, batch: 3]}",
                       "[1 2 4] [5 7 8] [10 11]");
    expect_every_epoch(
        "{source: {numbers: 12}, stages: [drop_multiples: 3, batch: {batch_size: 3, drop_remainder: true}]}",
        "[1 2 4] [5 7 8]");
}

Test(model, a_filter_that_drops_everything_gives_empty_epochs)
{
    expect_every_epoch("{source: {numbers: 50}, stages: [drop_multiples: 1, batch: 3, repeat: 2]}", "");
}

Test(model, an_endless_repeat_that_yields_nothing_is_an_error)
{
    const char *jobs[] = {
        "{source: {numbers: 50}, stages: [drop_multiples: 1, batch: 3, repeat]}",
        "{source: {numbers: 50}, stages: [drop_multiples: 1, repeat, take: 5]}",
        "{source: {numbers: {count: 9, bad_every: 1}}, on_error: skip, stages: [repeat, batch: 4]}"
    };
    for (size_t i = 0; i < FL_COUNT_OF(jobs); i++) {
        fl_iterator *iterator = start(jobs[i], 2);
        fl_batch *batch;
        fl_error err;
        cr_expect_eq(fl_iterator_next(iterator, &batch, &err), FL_ERR_DATA);
        cr_expect(strstr(err.message, "an endless repeat yields nothing"), "%s", err.message);
        fl_iterator_free(iterator);
    }
    expect_refusal("{source: {numbers: 4}, stages: [repeat, take: 5, repeat]}",
                   "only one repeat can be endless");
}

Test(model, an_endless_repeat_outlasts_an_empty_pass)
{
    expect_every_epoch("{source: {numbers: 2}, shuffle: true, stages: [take: 1, drop_multiples: 2, batch: 1, "
                       "repeat, take: 5]}",
                       "[1] [1] [1] [1] [1]");
}

Test(model, take_after_a_filter_ends_an_endless_input)
{
    expect_every_epoch("{source: {numbers: 4}, stages: [repeat, drop_multiples: 2, take: 5]}", "1 3 1 3 1");
}

Test(model, an_op_after_batch_changes_two_columns_together)
{
    const char *job = "{source: {numbers: 5}, stages: [batch: 3, add_reversed: {columns: [y, x]}]}";
    expect_every_epoch(job, "[20 11 2] [43 34]");
    fl_iterator *iterator = start(job, 2);
    fl_batch *batch;
    cr_assert_eq(fl_iterator_next(iterator, &batch, NULL), FL_OK);
    cr_expect_arr_eq(fl_batch_column(batch, "y")->data, ((int64_t[]){ 20000, 11000, 2000 }),
                     3 * sizeof(int64_t));
    fl_batch_release(batch);
    fl_iterator_free(iterator);
}

Test(model, an_op_may_leave_its_output_type_to_the_data)
{
    expect_every_epoch("{source: {numbers: 4}, stages: [count_up]}", "[] [0] [0 1] [0 1 2]");
    expect_every_epoch("source: {concat: [{source: {numbers: {count: 1, first: 2}}, stages: [repeat: 4]},\n"
                       "                  {source: {numbers: {count: 1, first: 1}}, stages: [repeat: 5]}]}\n"
                       "stages: [count_up, batch: 3]",
                       "[[0 1] [0 1] [0 1]] ! [[0] [0] [0]]");
}

Test(model, an_own_op_belongs_to_its_job_alone)
{
    const char *text = "{source: {numbers: 4}}";
    fl_iterator *iterator = start(text, 1), *other;
    fl_job *job;
    fl_error err;
    cr_assert_eq(fl_job_parse(text, &job, &err), FL_OK);
    cr_expect_eq(fl_iterator_create(job, &other, &err), FL_ERR_JOB);
    cr_expect(strstr(err.message, "unknown source 'numbers'"), "%s", err.message);
    fl_job_free(job);
    fl_iterator_free(iterator);
}

Test(model, a_cache_refuses_what_it_cannot_vouch_for_by_name)
{
    expect_refusal("{source: {numbers: 4}, stages: [count_up, cache]}",
                   "count_up (the job, line 1), which declares no version");
    expect_refusal("{source: {numbers: 4}, stages: [drop_multiples: 2, cache]}",
                   "cannot follow drop_multiples");
    expect_refusal("{source: {concat: [{source: {numbers: 4}, shuffle: true}]}, stages: [cache]}",
                   "cannot follow shuffle");
}

Test(model, an_order_that_needs_a_length_is_refused_after_a_cursor)
{
    expect_refusal("{source: {numbers: 4}, stages: [drop_multiples: 2, batch: 2, shuffle]}",
                   "shuffle: it needs to know how many");
}

Test(model, seeking_computes_nothing_that_it_skips)
{
    fl_iterator *iterator = start("{source: {numbers: 10000000000001}, stages: [batch: 2]}", 2);
    cr_assert_eq(fl_iterator_seek(iterator, 3, 4999999999999, NULL), FL_OK);
    expect_epoch(iterator, "[9999999999998 9999999999999] [10000000000000]");
    cr_expect_str_eq(next_text(iterator), "[0 1]");
    fl_iterator_free(iterator);
}

Test(model, restoring_computes_nothing_that_it_skips)
{
    const char *job = "{source: {numbers: 10000000000001}, stages: [batch: 2]}";
    fl_iterator *original = start(job, 2), *restored = start(job, 1);
    char *state;
    cr_assert_eq(fl_iterator_seek(original, 0, 4999999999998, NULL), FL_OK);
    next_text(original);
    cr_assert_eq(fl_iterator_save(original, &state, NULL), FL_OK);
    cr_assert_eq(fl_iterator_restore(restored, state, NULL), FL_OK);
    expect_epoch(restored, "[9999999999998 9999999999999] [10000000000000]");
    free(state);
    fl_iterator_free(original);
    fl_iterator_free(restored);
}

Test(model, a_restored_window_does_not_repeat_the_bad_rows_that_it_gave)
{
    const char *job = "{source: {numbers: {count: 30, first: 1, bad_every: 7}}, "
                      "stages: [drop_multiples: 5, shuffle: 8]}";
    for (int done = 1; done < 24; done++) {
        fl_iterator *original = start(job, 2), *restored = start(job, 1);
        char *state;
        for (int i = 0; i < done; i++)
            next_text(original);
        cr_assert_eq(fl_iterator_save(original, &state, NULL), FL_OK);
        cr_assert_eq(fl_iterator_restore(restored, state, NULL), FL_OK);
        char *rest = epoch_text(original);
        cr_expect(done > 8 || strchr(rest, '!'), "%s", rest);
        expect_epoch(restored, rest);
        free(rest);
        free(state);
        fl_iterator_free(original);
        fl_iterator_free(restored);
    }
}

Test(model, seeking_gives_that_epochs_order_and_augmentation)
{
    const char *job = "{source: {numbers: 9}, shuffle: true, stages: [add_noise, batch: 2]}";
    fl_iterator *walker = start(job, 1), *seeker = start(job, 3);
    char *first = epoch_text(walker);
    next_text(walker);
    char *rest_of_second = epoch_text(walker);
    cr_assert_eq(fl_iterator_seek(seeker, 1, 1, NULL), FL_OK);
    expect_epoch(seeker, rest_of_second);
    cr_assert_eq(fl_iterator_seek(seeker, 0, 0, NULL), FL_OK);
    expect_epoch(seeker, first);
    cr_expect_null(strstr(first, rest_of_second));
    free(first);
    free(rest_of_second);
    fl_iterator_free(walker);
    fl_iterator_free(seeker);
}

Test(model, a_state_is_refused_by_another_job)
{
    fl_iterator *saver = start("{source: {numbers: 9}, stages: [batch: 2]}", 1);
    char *state;
    cr_assert_eq(fl_iterator_save(saver, &state, NULL), FL_OK);
    const char *others[][2] = {
        { "{source: {numbers: 9}, stages: [batch: 3]}", "another job" },
        { "{source: {numbers: 9}, seed: 1, stages: [batch: 2]}", "another job" },
        { "{source: {numbers: 8}, shard: {num_shards: 2, shard_id: 0}, stages: [batch: 2]}", "another job" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(others); i++) {
        fl_iterator *other = start(others[i][0], 1);
        fl_error err;
        cr_expect_eq(fl_iterator_restore(other, state, &err), FL_ERR_JOB);
        cr_expect(strstr(err.message, others[i][1]), "%s", err.message);
        fl_iterator_free(other);
    }
    free(state);
    fl_iterator_free(saver);
}
