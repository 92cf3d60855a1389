/* A state that any rank saves lets any number of ranks finish the epoch. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

enum {
    MOST_RANKS = 6,
    MOST_ROWS = 512
};

typedef struct team {
    int ranks, machines, batch_size;
} team;

/* The stages around the shard, whose batch size is `%d`. */
typedef struct chain {
    const char *before, *after;
    int passes;
    bool keeps_order;   /* Ranks that take turns give the very sequence that one rank gives. */
    bool machine_local; /* Which makes the order depend on the first team. */
} chain;

static const chain chains[] = {
    { "shuffle", "add_noise, batch: %d", 1, true },
    { "add_noise", "batch: %d", 1, true },
    { "shuffle: 4, add_noise, repeat: 2", "batch: %d", 2, true },
    { "shuffle", "add_noise, repeat: 3, batch: %d", 3 },
    { "shuffle", "add_noise, batch: %d, repeat: 2", 2 },
    { "shuffle, repeat_each: 2", "add_noise, batch: %d", 2, true },
    { "shuffle", "add_noise, batch: %d", 1, .machine_local = true },
    { "shuffle: 3", "add_noise, repeat: 2, batch: %d", 2, .machine_local = true },
};

typedef struct rows {
    int count;
    int64_t values[MOST_ROWS];
} rows;

static fl_iterator *start_rank(const chain *stages, int count, const char *remainder, team on, int rank)
{
    char after[128], machines[64] = "", job[512];
    snprintf(after, sizeof after, stages->after, on.batch_size);
    if (stages->machine_local)
        snprintf(machines, sizeof machines, ", machine_local: true, num_machines: %d", on.machines);
    snprintf(job, sizeof job,
             "{source: {numbers: %d}, stages: [%s, shard: {num_shards: %d, shard_id: %d, remainder: %s, "
             "with_valid: true%s}, %s]}",
             count, stages->before, on.ranks, rank, remainder, machines, after);
    return start(job, 1);
}

/* One batch from each rank, with their valid rows added in turns. Returns how many ranks had one. */
static int take_step(fl_iterator **ranks, int count, bool *ended, rows *seen)
{
    fl_batch *batches[MOST_RANKS] = { 0 };
    int given = 0;
    for (int rank = 0; rank < count; rank++) {
        fl_status status = ended[rank] ? FL_END : fl_iterator_next(ranks[rank], &batches[rank], NULL);
        cr_assert(status == FL_OK || status == FL_END);
        ended[rank] = status == FL_END;
        given += status == FL_OK;
    }
    for (int row = 0; row < MOST_ROWS; row++) {
        for (int rank = 0; rank < count; rank++) {
            const DLTensor *x = batches[rank] ? fl_batch_column(batches[rank], "x") : NULL;
            if (!x || row >= x->shape[0] || !((bool *)fl_batch_column(batches[rank], "valid")->data)[row])
                continue;
            cr_assert(seen->count < MOST_ROWS);
            seen->values[seen->count++] = ((int64_t *)x->data)[row];
        }
    }
    for (int rank = 0; rank < count; rank++)
        fl_batch_release(batches[rank]);
    return given;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void expect_same_rows(rows *got, rows *expected, bool in_order, int trial)
{
    if (!in_order) {
        qsort(got->values, (size_t)got->count, sizeof(int64_t), compare);
        qsort(expected->values, (size_t)expected->count, sizeof(int64_t), compare);
    }
    cr_assert_eq(got->count, expected->count, "trial %d", trial);
    cr_assert_arr_eq(got->values, expected->values, (size_t)got->count * sizeof(int64_t), "trial %d", trial);
}

static team random_team(fl_random *random, team previous)
{
    team next = { .machines = 1 + (int)fl_random_below(random, 3) };
    next.ranks = next.machines * (1 + (int)fl_random_below(random, 2));
    next.batch_size =
        next.ranks == previous.ranks ? previous.batch_size : 1 + (int)fl_random_below(random, 4);
    return next;
}

/* Teams of random sizes hand the second epoch on, each after a few steps. */
static void run_relay(int trial)
{
    fl_random random = { fl_mix((uint64_t)trial) };
    const chain *stages = &chains[trial % (int)FL_COUNT_OF(chains)];
    int count = 1 + (int)fl_random_below(&random, 60);
    bool is_padded = strstr(stages->after, "repeat") || fl_random_below(&random, 2);
    const char *remainder = is_padded ? "pad" : "exact";

    rows expected[2] = { 0 }, seen = { 0 };
    fl_iterator *alone = start_rank(stages, count, remainder, (team){ 1, 1, 5 }, 0);
    cr_assert_eq(fl_iterator_seek(alone, 1, 0, NULL), FL_OK);
    for (int epoch = 0; epoch < 2; epoch++)
        for (bool ended = false; take_step(&alone, 1, &ended, &expected[epoch]);)
            continue;
    cr_assert_eq(expected[0].count, count * stages->passes);
    fl_iterator_free(alone);

    char *state = NULL;
    team on = { 0 };
    for (int given = 1; given > 0;) {
        on = random_team(&random, on);
        fl_iterator *ranks[MOST_RANKS] = { 0 };
        bool ended[MOST_RANKS] = { 0 };
        for (int rank = 0; rank < on.ranks; rank++) {
            fl_error err;
            ranks[rank] = start_rank(stages, count, remainder, on, rank);
            fl_status status = state ? fl_iterator_restore(ranks[rank], state, &err)
                                     : fl_iterator_seek(ranks[rank], 1, 0, &err);
            cr_assert_eq(status, FL_OK, "trial %d: %s", trial, err.message);
        }
        for (int64_t steps = fl_random_below(&random, 5); steps > 0 && given > 0; steps--) {
            given = take_step(ranks, on.ranks, ended, &seen);
            cr_assert(!is_padded || given == 0 || given == on.ranks, "trial %d: a rank ran out early", trial);
            /* The others of an exact shard have had their last batch too. */
            if (given > 0 && given < on.ranks)
                cr_assert_eq(given = take_step(ranks, on.ranks, ended, &seen), 0, "trial %d", trial);
        }
        free(state);
        cr_assert_eq(fl_iterator_save(ranks[fl_random_below(&random, on.ranks)], &state, NULL), FL_OK);
        if (given == 0) {
            rows next = { 0 };
            memset(ended, 0, sizeof ended);
            while (take_step(ranks, on.ranks, ended, &next))
                continue;
            expect_same_rows(&next, &expected[1], stages->keeps_order, trial);
        }
        for (int rank = 0; rank < on.ranks; rank++)
            fl_iterator_free(ranks[rank]);
    }
    free(state);
    expect_same_rows(&seen, &expected[0], stages->keeps_order, trial);
}

Test(elastic, teams_of_any_size_give_each_row_once_with_its_augmentation)
{
    for (int trial = 0; trial < 120; trial++)
        run_relay(trial);
}

static char *state_after(const char *job, int items)
{
    fl_iterator *iterator = start(job, 1);
    char *state;
    while (items-- > 0)
        next_text(iterator);
    cr_assert_eq(fl_iterator_save(iterator, &state, NULL), FL_OK);
    fl_iterator_free(iterator);
    return state;
}

static fl_iterator *resumed(const char *saver, int items, const char *job)
{
    char *state = state_after(saver, items);
    fl_iterator *iterator = start(job, 2);
    fl_error err;
    cr_assert_eq(fl_iterator_restore(iterator, state, &err), FL_OK, "%s", err.message);
    free(state);
    return iterator;
}

#define SHARD(count, id) "shard: {num_shards: " #count ", shard_id: " #id "}"
#define JOB(stages) "{source: {numbers: 11}, stages: [" stages "]}"

Test(elastic, what_is_left_is_dealt_in_turns)
{
    static const struct {
        const char *saver;
        int items;
        const char *job, *rest;
    } cases[] = {
        { JOB(SHARD(3, 2) ", batch: 1"), 1, JOB(SHARD(2, 1) ", batch: 3"), "[4 6 8] [10]" },
        { JOB("batch: 2"), 2, JOB(SHARD(3, 1) ", batch: 2"), "[5 8] [0]" },
        { JOB(SHARD(3, 0)), 3, JOB(""), "9 10" },
        { JOB(SHARD(3, 0)), 4, JOB(SHARD(2, 0)), "" },
        { JOB("batch: 3"), 1, JOB("batch: 2, " SHARD(3, 0)), "[3 4] [9 10]" },
        { JOB(SHARD(2, 0) ", batch: {batch_size: 2, drop_remainder: true}"), 1,
          JOB("shard: {num_shards: 3, shard_id: 2, remainder: drop}, batch: {batch_size: 1, drop_remainder: "
              "true}"),
          "[6] [9]" },
        { JOB("take: 8, " SHARD(3, 1)), 1, JOB("take: 8, " SHARD(2, 0)), "3 5 7" },
        { JOB("distributed_sampler: {num_shards: 3, shard_id: 1, shuffle: false}"), 1,
          JOB("distributed_sampler: {num_shards: 2, shard_id: 0, shuffle: false}"), "3 5 7 9" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(cases); i++) {
        fl_iterator *iterator = resumed(cases[i].saver, cases[i].items, cases[i].job);
        expect_epoch(iterator, cases[i].rest);
        fl_iterator_free(iterator);
    }
}

Test(elastic, an_endless_repeat_goes_on_in_the_same_pass)
{
    const char *cases[][5] = {
        { JOB(SHARD(3, 0) ", repeat, batch: 1"), JOB(SHARD(2, 1) ", repeat, batch: 3"), "[4 6 8]",
          "[10 1 3]" },
        { JOB("repeat, " SHARD(3, 0) ", batch: 1"), JOB("repeat, " SHARD(2, 1) ", batch: 3"), "[5 7 9]",
          "[0 2 4]" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(cases); i++) {
        fl_iterator *iterator = resumed(cases[i][0], 5, cases[i][1]);
        cr_expect_str_eq(next_text(iterator), cases[i][2]);
        cr_expect_str_eq(next_text(iterator), cases[i][3]);
        fl_iterator_free(iterator);
    }
}

Test(elastic, a_seek_forgets_the_ranks_that_began_the_epoch)
{
    fl_iterator *iterator = resumed(JOB(SHARD(3, 0) ", batch: 1"), 1, JOB(SHARD(2, 0) ", batch: 4"));
    cr_expect_str_eq(next_text(iterator), "[3 5 7 9]");
    cr_assert_eq(fl_iterator_seek(iterator, 0, 0, NULL), FL_OK);
    expect_epoch(iterator, "[0 2 4 6] [8 10]");
    fl_iterator_free(iterator);
}

static void expect_refused(const char *saver, const char *job, const char *expected)
{
    char *state = state_after(saver, 1);
    fl_iterator *iterator = start(job, 1), *untouched = start(job, 1);
    fl_error err;
    cr_assert_eq(fl_iterator_restore(iterator, state, &err), FL_ERR_JOB, "%s", job);
    cr_expect(strstr(err.message, expected), "%s", err.message);
    char *whole = epoch_text(untouched);
    expect_epoch(iterator, whole);
    free(whole);
    free(state);
    fl_iterator_free(iterator);
    fl_iterator_free(untouched);
}

Test(elastic, a_stage_that_ties_an_epoch_to_its_ranks_is_named)
{
    static const char *const cases[][2] = {
        { "shuffle", "'shuffle'" },
        { "take: 2", "'take'" },
        { "batch: 2, skip: 1", "'skip'" },
        { "repeat: 2, repeat: 2", "'repeat'" },
        { "drop_multiples: 5", "'drop_multiples'" },
        { "add_noise, drop_multiples: 5, batch: 2", "'drop_multiples'" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(cases); i++) {
        char two[256], three[256], one[256];
        snprintf(two, sizeof two, JOB(SHARD(2, 0) ", %s"), cases[i][0]);
        snprintf(three, sizeof three, JOB(SHARD(3, 0) ", %s"), cases[i][0]);
        snprintf(one, sizeof one, JOB("%s"), cases[i][0]);
        expect_refused(two, three, cases[i][1]);
        expect_refused(two, one, cases[i][1]);
        expect_refused(one, two, cases[i][1]);
    }
    expect_refused(JOB("shard: {num_shards: 2, shard_id: 0, remainder: exact}, repeat: 2"), JOB("repeat: 2"),
                   "'repeat'");
    expect_refused("{source: {numbers: 9}, on_error: skip, " SHARD(2, 0) "}",
                   "{source: {numbers: 9}, on_error: skip}", "'on_error: skip'");
    expect_refused("{source: {concat: [" JOB(SHARD(2, 0)) "]}}", "{source: {concat: [" JOB("") "]}}",
                   "'concat'");
    expect_refused(JOB("batch: 2, shuffle"), JOB("batch: 3, shuffle, " SHARD(2, 0)),
                   "shuffle counts batches");
    expect_refused(JOB(SHARD(2, 0) ", shuffle"), JOB("shuffle, " SHARD(2, 0)), "has been moved");
    expect_refused(JOB(SHARD(2, 0) ", drop_multiples: 5"), JOB(SHARD(2, 1) ", drop_multiples: 5"),
                   "save a state on every rank");
}

Test(elastic, a_tied_chain_resumes_on_the_same_ranks_or_between_epochs)
{
    fl_iterator *iterator = resumed(JOB(SHARD(2, 0) ", skip: 1"), 2, JOB(SHARD(2, 1) ", skip: 1"));
    expect_epoch(iterator, "7 9 0");
    fl_iterator_free(iterator);
    iterator = resumed(JOB(SHARD(2, 1) ", drop_multiples: 3"), 2, JOB(SHARD(2, 1) ", drop_multiples: 3"));
    expect_epoch(iterator, "7");
    fl_iterator_free(iterator);
    iterator = resumed(JOB(SHARD(2, 1) ", drop_multiples: 3"), 4, JOB(SHARD(3, 2) ", drop_multiples: 3"));
    cr_expect_eq(iterator->position.epoch, 1);
    expect_epoch(iterator, "2 5 8");
    fl_iterator_free(iterator);
}

Test(elastic, a_program_may_say_which_rank_it_is)
{
    setenv("RANK", "0", 1);
    setenv("WORLD_SIZE", "2", 1);
    fl_job *job = job_with_own_defs(JOB("shard: auto"));
    fl_iterator *iterator;
    cr_expect_eq(fl_job_set_rank(job, 3, 3, NULL), FL_ERR_USAGE);
    cr_assert_eq(fl_job_set_rank(job, 1, 3, NULL), FL_OK);
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    expect_epoch(iterator, "1 4 7 10");
    fl_iterator_free(iterator);

    setenv("MASTER_ADDR", "127.0.0.1", 1);
    cr_assert_eq(fl_job_set_rank(job, 1, 4096, NULL), FL_OK);
    fl_job_set_workers(job, 0);
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    cr_expect_eq(iterator->plan->environment.workers, 1);
    fl_iterator_free(iterator);
    fl_job_free(job);
}

static fl_hash identity_with(const fl_def *def, const char *stage)
{
    char text[256], *state;
    snprintf(text, sizeof text, JOB("%s"), stage);
    fl_job *job = job_with_own_defs(text);
    fl_iterator *iterator;
    add_def(job, def);
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    cr_assert_eq(fl_iterator_save(iterator, &state, NULL), FL_OK);
    fl_hash identity = iterator->plan->state_identity;
    free(state);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return identity;
}

typedef struct growing {
    int64_t size;
    double scale;
    bool flag;
    fl_ints list;
    fl_nodes stages;
} growing;

static fl_status pass_through(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    *out = *in;
    return FL_OK;
}

Test(elastic, a_state_outlives_new_parameters_and_versions_of_an_op)
{
    const fl_param size = FL_PARAM(INT, growing, size, .required = true);
    const fl_def old = {
        .name = "grows", .version = 1, .apply = pass_through, .params = (const fl_param[]){ size, { 0 } }
    };
    fl_def new = old;
    new.version = 2;
    new.params = (const fl_param[]){ FL_PARAM(FLOAT, growing, scale, .preset = "0.5"),
                                     size,
                                     FL_PARAM(BOOL, growing, flag, .preset = "true"),
                                     FL_PARAM(INTS, growing, list),
                                     FL_PARAM(STAGES, growing, stages),
                                     { 0 } };
    fl_hash before = identity_with(&old, "grows: 3");
    cr_expect(fl_hash_equal(identity_with(&new, "grows: {size: 3}"), before));
    cr_expect(fl_hash_equal(identity_with(&new, "grows: {size: 3, scale: 0.50, flag: true}"), before));
    const char *others[] = { "grows: {size: 4}",
                             "grows: {size: 3, scale: 0}",
                             "grows: {size: 3, flag: false}",
                             "grows: {size: 3, list: [0]}",
                             "grows: {size: 3, stages: [add_noise]}",
                             "grows: {size: 3, column: y}" };
    for (size_t i = 0; i < FL_COUNT_OF(others); i++)
        cr_expect(!fl_hash_equal(identity_with(&new, others[i]), before), "%s", others[i]);
}
