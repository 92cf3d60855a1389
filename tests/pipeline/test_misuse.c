/* A program that calls the C API wrongly gets an error that says how. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static fl_error err;

static void expect_error(fl_status status, fl_status expected, const char *words)
{
    cr_expect_eq(status, expected, "%s", words);
    cr_expect(strstr(err.message, words), "%s", err.message);
}

Test(misuse, numbers_out_of_range_are_refused_and_change_nothing)
{
    fl_job *job = job_with_own_defs("{source: {numbers: 3}}");
    expect_error(fl_job_set_rank(job, -1, 2, &err), FL_ERR_USAGE, "got -1");
    expect_error(fl_job_set_rank(job, 2, 2, &err), FL_ERR_USAGE, "got 2");
    expect_error(fl_job_serve(job, "", 1, 0, &err), FL_ERR_JOB, "has 0");
    expect_error(fl_job_serve(job, "name", 0, 0, &err), FL_ERR_USAGE, "consumers, not 0");
    expect_error(fl_job_serve(job, "name", 257, 0, &err), FL_ERR_USAGE, "consumers, not 257");
    expect_error(fl_job_serve(job, "name", 1, -1, &err), FL_ERR_USAGE, "cannot be negative");
    fl_iterator *iterator;
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    cr_expect_str_eq(next_text(iterator), "0");
    expect_error(fl_iterator_seek(iterator, -1, 0, &err), FL_ERR_USAGE, "count from 0");
    expect_error(fl_iterator_seek(iterator, 0, -1, &err), FL_ERR_USAGE, "count from 0");
    expect_error(fl_iterator_seek(iterator, 0, INT64_MAX, &err), FL_ERR_USAGE, "below 2^62");
    expect_epoch(iterator, "1 2");
    fl_iterator_free(iterator);
    fl_job_free(job);
}

typedef struct answer {
    const char *job, *words;
    fl_status expected;
    DLDataType type; /* Text, if it has no bits. */
    int ndim;
    int64_t shape[9];
    int outputs;
    fl_status returned;
} answer;

static fl_status give_answer(fl_call *call, void *user)
{
    const answer *plan = user;
    fl_status status = FL_OK;
    void *data;
    for (int i = 0; i < plan->outputs && status == FL_OK; i++)
        status = plan->type.bits ? fl_call_output(call, plan->type, plan->ndim, plan->shape, &data)
                                 : fl_call_output_text(call, plan->ndim, plan->shape, &data);
    return status == FL_OK ? plan->returned : status;
}

#define WITH(stage) "{source: {numbers: 3}, stages: [" stage "]}"
#define OP WITH("call: f")
#define FILTER WITH("filter: {function: f}")
#define SAMPLER WITH("function_sampler: {function: f, num_samples: 1}")

Test(misuse, a_functions_wrong_answer_is_named)
{
    const DLDataType whole = { kDLInt, 64, 1 }, real = { kDLFloat, 32, 1 }, text = { 0 };
    answer answers[] = {
        { OP, "more outputs than the 1", FL_ERR_JOB, whole, .outputs = 2 },
        { OP, "9 dimensions, and the limit is 8", FL_ERR_DATA, whole, 9, .outputs = 1 },
        { OP, "-1 dimensions", FL_ERR_DATA, whole, -1, .outputs = 1 },
        { OP, "a negative size", FL_ERR_USAGE, whole, 1, { -1 }, 1 },
        { OP, "32 bits and 4 lanes", FL_ERR_USAGE, { kDLFloat, 32, 4 }, .outputs = 1 },
        { OP, "text needs a last dimension", FL_ERR_USAGE, text, .outputs = 1 },
        { OP, "text needs a last dimension", FL_ERR_USAGE, text, 1, { -1 }, 1 },
        { OP, "the function 'f' returned 1", FL_ERR_USAGE, .returned = FL_END },
        { OP, "the function 'f' returned -", FL_ERR_IO, .returned = FL_ERR_IO },
        { FILTER, "one truth value, and gave int64[2]", FL_ERR_JOB, whole, 1, { 2 }, 1 },
        { FILTER, "one truth value", FL_ERR_JOB, text, 1, { 2 }, 1 },
        { SAMPLER, "one whole number, and gave float32", FL_ERR_USAGE, real, .outputs = 1 },
        { SAMPLER, "one whole number, and gave int64[2]", FL_ERR_USAGE, whole, 1, { 2 }, 1 },
        { SAMPLER, "the function 'f' returned -", FL_ERR_USAGE, .returned = FL_ERR_DATA },
    };
    for (answer *plan = answers; plan < answers + FL_COUNT_OF(answers); plan++) {
        fl_job *job = job_with_own_defs(plan->job);
        fl_iterator *iterator;
        fl_batch *batch;
        cr_assert_eq(fl_job_add_function(job, "f", give_answer, plan, NULL), FL_OK);
        cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s", err.message);
        expect_error(fl_iterator_next(iterator, &batch, &err), plan->expected, plan->words);
        fl_iterator_free(iterator);
        fl_job_free(job);
    }
}
