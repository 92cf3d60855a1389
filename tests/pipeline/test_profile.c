#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tests/pipeline/own_defs.h"

static void sleep_for(int64_t time)
{
    struct timespec duration = fl_timespec(time);
    nanosleep(&duration, NULL);
}

static fl_status slow(fl_call *call, void *user)
{
    if (fl_call_index(call) == 8)
        return FL_END;
    sleep_for(25 * FL_MILLISECOND);
    void *data;
    fl_status status = fl_call_output(call, (DLDataType){ kDLInt, 64, 1 }, 0, NULL, &data);
    if (status == FL_OK)
        *(int64_t *)data = 0;
    return status;
}

static fl_iterator *begin(const char *text, fl_profiling profiling)
{
    fl_job *job = job_with_own_defs(text);
    cr_assert_eq(fl_job_add_function(job, "slow", slow, NULL, NULL), FL_OK);
    fl_job_set_workers(job, 2);
    fl_job_set_epochs(job, 1);
    fl_job_set_profiling(job, profiling);
    fl_iterator *iterator;
    fl_error err;
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s", err.message);
    fl_job_free(job);
    return iterator;
}

/* The consumer spends `slowness` times as long on a batch as it took to get, however busy the machine is. */
static void expect_verdict(const char *text, int64_t timeout, int slowness, const char *name,
                           const char *words)
{
    int64_t asked = fl_now();
    fl_iterator *iterator = begin(text, FL_PROFILE_TIMES);
    fl_batch *batch;
    for (fl_status status; (status = fl_iterator_next_within(iterator, timeout, &batch, NULL)) != FL_END;) {
        cr_assert(status == FL_OK || status == FL_TIMEOUT);
        fl_batch_release(batch);
        sleep_for(status == FL_TIMEOUT ? FL_MILLISECOND : slowness * (fl_now() - asked));
        asked = fl_now();
    }
    char *json;
    cr_assert_eq(fl_iterator_profile(iterator, &json, NULL), FL_OK);
    cr_expect(strstr(json, name) && strstr(json, words), "%s", json);
    free(json);
    fl_iterator_free(iterator);
}

Test(profile, a_slow_consumer_is_named)
{
    expect_verdict("{source: {function_source: {function: slow, columns: [x], rows: 1}}}", -1, 15,
                   "\"bottleneck\": \"consumer\"", "the job keeps up");
}

Test(profile, a_function_that_sleeps_is_not_taken_for_storage)
{
    expect_verdict("{source: {function_source: {function: slow, columns: [x], rows: 8}}}", -1, 0,
                   "\"bottleneck\": \"function_source\"", "\"storage\": 0.000000");
}

Test(profile, a_consumer_that_polls_counts_as_waiting_for_a_slow_generator)
{
    expect_verdict("{source: {generator: {function: slow, columns: [x]}}}", 0, 0, "the function 'slow'",
                   "more workers cannot help");
}

Test(profile, figures_that_were_not_asked_for_are_refused_with_the_fix)
{
    const char *text = "{source: {generator: {function: slow, columns: [x]}}}";
    fl_iterator *plain = begin(text, FL_PROFILE_OFF), *timed = begin(text, FL_PROFILE_TIMES);
    char *json;
    fl_error err;
    cr_expect_eq(fl_iterator_profile(plain, &json, &err), FL_ERR_USAGE);
    cr_expect(!json && strstr(err.message, "fl_job_set_profiling()"), "%s", err.message);
    cr_expect_eq(fl_iterator_trace(timed, &json, &err), FL_ERR_USAGE);
    cr_expect(!json && strstr(err.message, "FL_PROFILE_TRACE"), "%s", err.message);
    fl_iterator_free(plain);
    fl_iterator_free(timed);
}
