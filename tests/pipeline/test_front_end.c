/* What the API offers to a front end in another language. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static const DLDataType int64_type = { kDLInt, 64, 1 }, float64_type = { kDLFloat, 64, 1 };

static const char *check(const char *text, const char *name)
{
    static fl_error err;
    fl_job *job;
    fl_status status = fl_job_parse_named(text, name, &job, &err);
    if (status == FL_OK)
        status = fl_job_check(job, &err);
    fl_job_free(job);
    cr_expect(status == FL_OK || status == FL_ERR_JOB, "%s", text);
    return status == FL_OK ? "" : err.message;
}

Test(front_end, a_part_of_a_job_is_checked_by_itself)
{
    cr_expect_str_eq(check("{stages: [mix_up_batch, resize: {size: 4, masks: m}, rename: {input_columns: a, "
                           "output_columns: b}], output: {npy: out}}",
                           NULL),
                     "");
    cr_expect_str_eq(check("stages: [grayscale: 2]", NULL),
                     "grayscale: `num_output_channels` is 2; give 1 or 3");
    cr_expect_str_eq(check("\nstages: [batch: 0]", "mine"),
                     "mine, line 2: batch.batch_size: must be at least 1, got 0");
    cr_expect_null(strstr(check("{a: 1, a: 2}", NULL), "line 1:"));
}

Test(front_end, advice_is_in_the_threads_dialect_and_the_users_text_is_not)
{
    fl_error err;
    cr_expect_eq(fl_use_dialect(FL_DIALECT_PYTHON), FL_DIALECT_JOB);
    fl_error_set(&err, "'%s' is bad; set `column` or `raw: true`", "`column`");
    cr_expect_str_eq(err.message, "'`column`' is bad; set `input_columns` or `raw=True`");
    cr_expect_eq(fl_use_dialect(FL_DIALECT_JOB), FL_DIALECT_PYTHON);
    fl_error_set(&err, "set `column`");
    cr_expect_str_eq(err.message, "set `column`");
}

static fl_status refuse_three(fl_call *call, void *user)
{
    void *data;
    int64_t x = *(const int64_t *)fl_batch_column(fl_call_inputs(call), "x")->data;
    if (x == 3)
        return fl_call_fail_with_token(call, FL_ERR_DATA, "three", UINT64_MAX - 3);
    fl_status status = fl_call_output(call, int64_type, 0, NULL, &data);
    if (status == FL_OK)
        *(int64_t *)data = x;
    return status;
}

static void keep_token(const char *message, void *token)
{
    *(uint64_t *)token = ((const fl_error *)message)->token;
}

Test(front_end, a_functions_token_comes_back_with_its_failure_or_its_bad_row)
{
    for (int skips = 0; skips < 2; skips++) {
        fl_job *job = job_with_own_defs("{source: {numbers: 5}, stages: [call: refuse, batch: 2]}");
        uint64_t heard = 0;
        fl_iterator *iterator;
        fl_error err = { .token = 0 };
        fl_job_on_bad_row(job, keep_token, &heard);
        cr_assert_eq(fl_job_set(job, "on_error", skips ? "skip" : "raise", NULL), FL_OK);
        cr_assert_eq(fl_job_add_function(job, "refuse", refuse_three, NULL, NULL), FL_OK);
        fl_status status = fl_iterator_create(job, &iterator, &err);
        for (fl_batch *batch; status == FL_OK; fl_batch_release(batch))
            status = fl_iterator_next(iterator, &batch, &err);
        cr_expect_eq(skips ? heard : err.token, UINT64_MAX - 3);
        cr_expect_eq(fl_iterator_seek(iterator, -1, 0, &err), FL_ERR_USAGE);
        cr_expect_eq(err.token, 0);
        fl_iterator_free(iterator);
        fl_job_free(job);
    }
}

static fl_status start_with_arrays(const char *stage, fl_iterator **iterator, fl_error *err)
{
    static const int64_t picks[] = { 4, 1, 2 }, negative[] = { 1, -2 };
    static const double broken[] = { 1, NAN };
    fl_job *job = job_with_own_defs("source: {numbers: 5}");
    cr_assert_eq(fl_job_set(job, "stages", stage, NULL), FL_OK);
    cr_assert_eq(fl_job_add_array(job, "picks", int64_type, 3, picks, NULL), FL_OK);
    cr_assert_eq(fl_job_add_array(job, "negative", int64_type, 2, negative, NULL), FL_OK);
    cr_assert_eq(fl_job_add_array(job, "broken", float64_type, 2, broken, NULL), FL_OK);
    cr_expect_eq(fl_job_add_array(job, "picks", int64_type, 3, picks, NULL), FL_ERR_USAGE);
    cr_expect_eq(fl_job_add_array(job, "narrow", (DLDataType){ kDLInt, 32, 1 }, 3, picks, NULL),
                 FL_ERR_USAGE);
    fl_status status = fl_iterator_create(job, iterator, err);
    fl_job_free(job);
    return status;
}

Test(front_end, an_array_stands_for_a_list)
{
    fl_iterator *lent, *written = start("{source: {numbers: 5}, stages: [subset_sampler: [4, 1, 2]]}", 1);
    char *state;
    cr_assert_eq(start_with_arrays("[subset_sampler: {indices: {array: picks}}]", &lent, NULL), FL_OK);
    cr_expect_str_eq(next_text(written), "4");
    cr_assert_eq(fl_iterator_save(written, &state, NULL), FL_OK);
    cr_assert_eq(fl_iterator_restore(lent, state, NULL), FL_OK);
    expect_epoch(lent, "1 2");
    free(state);
    fl_iterator_free(lent);
    fl_iterator_free(written);
}

Test(front_end, an_array_is_checked_as_a_list_is)
{
    static const char *const cases[][2] = {
        { "[subset_sampler: {indices: {array: negative}}]", "must be at least 0, got -2" },
        { "[subset_sampler: {indices: {array: other}}]", "no array 'other'" },
        { "[subset_sampler: {indices: {array: broken}}]", "that of the array 'broken' is float list" },
        { "[weighted_random_sampler: {weights: {array: broken}}]", "item 1 is not" },
        { "[resize: {size: {array: picks}}]", "expected a list of at most 2" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        fl_iterator *iterator;
        fl_error err;
        cr_assert_eq(start_with_arrays(cases[i][0], &iterator, &err), FL_ERR_JOB);
        cr_expect(strstr(err.message, cases[i][1]), "%s", err.message);
    }
}
