#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

enum {
    MOST_PARCELS = 512
};

/* An iterator with one helper. The parcels stay until the end, as they may. */
typedef struct pair {
    const char *text;
    fl_iterator *helped, *helper;
    void *parcels[MOST_PARCELS];
    size_t sizes[MOST_PARCELS];
    int count;
} pair;

static fl_status create(const char *text, const char *brief, fl_iterator **out, fl_error *err)
{
    fl_job *job = job_with_own_defs(text);
    fl_job_set_workers(job, 3);
    if (!brief)
        fl_job_use_helpers(job);
    fl_status status = brief ? fl_job_set_brief(job, brief, err) : FL_OK;
    if (status == FL_OK)
        status = fl_iterator_create(job, out, err);
    fl_job_free(job);
    return status;
}

static void brief_helper(pair *self)
{
    char *brief;
    fl_error err;
    fl_iterator_free(self->helper);
    cr_assert_eq(fl_iterator_brief(self->helped, &brief, NULL), FL_OK);
    cr_assert_eq(create(self->text, brief, &self->helper, &err), FL_OK, "%s", err.message);
    free(brief);
}

static void begin(pair *self, const char *text)
{
    *self = (pair){ text };
    cr_assert_eq(create(text, NULL, &self->helped, NULL), FL_OK);
    brief_helper(self);
}

static void end(pair *self)
{
    fl_iterator_free(self->helped);
    fl_iterator_free(self->helper);
    for (int i = 0; i < self->count; i++)
        free(self->parcels[i]);
}

/* The number of a parcel with the next tickets; -1 if there are none. */
static int compute(pair *self, int64_t most)
{
    fl_ticket tickets[16];
    int64_t count;
    cr_assert_eq(fl_iterator_take_tickets(self->helped, 20, tickets, most, &count, NULL), FL_OK);
    if (count == 0)
        return -1;
    int number = self->count++;
    cr_assert(number < MOST_PARCELS);
    cr_assert_eq(
        fl_iterator_compute(self->helper, tickets, count, &self->parcels[number], &self->sizes[number], NULL),
        FL_OK);
    return number;
}

static void supply(pair *self, int number)
{
    cr_assert_eq(fl_iterator_supply(self->helped, self->parcels[number], self->sizes[number], NULL), FL_OK);
}

static const char *next_helped(pair *self)
{
    for (int number; (number = compute(self, 5)) >= 0;)
        supply(self, number);
    cr_assert_eq(fl_iterator_statistic(self->helped, FL_STAT_AWAITED_TICKET), -1);
    return next_text(self->helped);
}

static void expect_same(pair *self, fl_iterator *alone, int items)
{
    for (int i = 0; i < items; i++) {
        char *expected = strdup(next_text(alone));
        cr_expect_str_eq(next_helped(self), expected);
        free(expected);
    }
}

Test(helpers, the_batches_are_those_of_one_process_through_epochs_failures_and_seeks)
{
    const char *const jobs[] = {
        "{source: {numbers: 23}, shuffle: true, stages: [add_noise]}",
        "{source: {numbers: 23}, shuffle: true, stages: [add_noise, batch: 4, repeat: 2, skip: 1]}",
        "{source: {numbers: 23}, stages: [batch: 4, add_reversed, shuffle]}",
        "{source: {numbers: {count: 23, bad_every: 9}}, stages: [batch: 2]}",
        "{source: {numbers: {count: 23, bad_every: 9}}, on_error: replace, stages: [batch: 2]}",
    };
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        pair both;
        begin(&both, jobs[i]);
        fl_iterator *alone = start(jobs[i], 1);
        expect_same(&both, alone, 50);
        cr_assert(fl_iterator_seek(both.helped, 1, 3, NULL) == FL_OK &&
                  fl_iterator_seek(alone, 1, 3, NULL) == FL_OK);
        expect_same(&both, alone, 10);
        for (fl_statistic each = FL_STAT_SAMPLES; each <= FL_STAT_BATCHES_PER_EPOCH; each++)
            cr_expect_eq(fl_iterator_statistic(both.helped, each), fl_iterator_statistic(alone, each));
        fl_iterator_free(alone);
        end(&both);
    }
}

Test(helpers, a_batch_waits_for_its_first_missing_ticket_and_old_parcels_are_passed_over)
{
    pair both;
    fl_batch *batch;
    begin(&both, "{source: {numbers: 100}, stages: [batch: 4]}");
    int first = compute(&both, 3), second = compute(&both, 6);
    supply(&both, second);
    cr_expect_eq(fl_iterator_next_within(both.helped, 5, &batch, NULL), FL_TIMEOUT);
    cr_expect_eq(fl_iterator_statistic(both.helped, FL_STAT_AWAITED_TICKET), 0);
    supply(&both, first);
    supply(&both, second);
    cr_expect_str_eq(next_text(both.helped), "[0 1 2 3]");
    cr_expect_str_eq(next_text(both.helped), "[4 5 6 7]");
    cr_expect_eq(fl_iterator_statistic(both.helped, FL_STAT_FIRST_OPEN_TICKET), 8);
    cr_expect_eq(fl_iterator_statistic(both.helped, FL_STAT_AWAITED_TICKET), 9);
    int late = compute(&both, 8);
    cr_assert_eq(fl_iterator_seek(both.helped, 0, 20, NULL), FL_OK);
    supply(&both, late);
    cr_expect_str_eq(next_helped(&both), "[80 81 82 83]");
    end(&both);
}

Test(helpers, a_brief_brings_the_place_that_other_ranks_have_left)
{
    const char *job = "{source: {numbers: 23}, shard: {num_shards: 3, shard_id: 1}, stages: [batch: 3]}";
    fl_iterator *earlier =
        start("{source: {numbers: 23}, shard: {num_shards: 4, shard_id: 0}, stages: [batch: 2]}", 1);
    char *state;
    next_text(earlier);
    cr_assert_eq(fl_iterator_save(earlier, &state, NULL), FL_OK);
    pair both;
    begin(&both, job);
    cr_assert_eq(fl_iterator_restore(both.helped, state, NULL), FL_OK);
    brief_helper(&both);
    const char *const expected[] = { "[9 12 15]", "[18 21]", "|", "[1 4 7]" };
    for (int i = 0; i < 4; i++)
        cr_expect_str_eq(next_helped(&both), expected[i]);
    free(state);
    fl_iterator_free(earlier);
    end(&both);
}

Test(helpers, each_wrong_call_is_refused)
{
    pair both, other;
    fl_error err;
    fl_iterator *wrong = NULL, *alone = start("{source: {numbers: 9}}", 1);
    fl_batch *batch;
    char *brief;
    void *parcel = NULL;
    size_t size = 0;
    begin(&both, "{source: {numbers: 9}}");
    begin(&other, "{source: {numbers: 9}, stages: [skip: 2]}");
    cr_assert_eq(fl_iterator_brief(both.helped, &brief, NULL), FL_OK);
    cr_expect_eq(create(other.text, brief, &wrong, &err), FL_ERR_JOB);
    cr_expect(strstr(err.message, "another job, other files"), "%s", err.message);
    cr_expect_eq(create(both.text, "{version: 2}", &wrong, &err), FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_next(both.helper, &batch, NULL), FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_seek(both.helper, 0, 0, NULL), FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_supply(alone, "", 0, NULL), FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_compute(alone, NULL, 0, &parcel, &size, NULL), FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_compute(both.helper, &(fl_ticket){ .index = 9 }, 1, &parcel, &size, NULL),
                 FL_ERR_USAGE);
    int number = compute(&both, 4);
    cr_expect_eq(fl_iterator_supply(other.helped, both.parcels[number], both.sizes[number], NULL),
                 FL_ERR_USAGE);
    cr_expect_eq(fl_iterator_supply(both.helped, both.parcels[number], both.sizes[number] - 1, &err),
                 FL_ERR_USAGE);
    cr_expect(strstr(err.message, "damaged"), "%s", err.message);
    cr_expect_eq(fl_iterator_statistic(both.helped, FL_STAT_AWAITED_TICKET), 0);
    free(brief);
    fl_iterator_free(alone);
    end(&both);
    end(&other);
}
