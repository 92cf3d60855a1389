#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/pipeline/own_defs.h"

Test(iterator, kept_batches_stay_intact_and_writable_after_their_iterator_is_gone)
{
    enum {
        KEPT = 300,
        ROWS = 700
    };
    fl_iterator *iterator = start("{source: {numbers: 1000000}, stages: [batch: 700]}", 3);
    fl_batch *batches[KEPT];
    for (int i = 0; i < KEPT; i++) {
        cr_assert_eq(fl_iterator_next(iterator, &batches[i], NULL), FL_OK);
        memset(fl_batch_column(batches[i], "y")->data, 0xff, ROWS * sizeof(int64_t));
    }
    fl_iterator_free(iterator);
    int64_t wrong = 0;
    for (int i = 0; i < KEPT; i++) {
        const int64_t *x = fl_batch_column(batches[i], "x")->data;
        for (int row = 0; row < ROWS; row++)
            wrong += x[row] != i * ROWS + row;
        wrong += (uintptr_t)x % 64 != 0 || strcmp(fl_batch_column_name(batches[i], 1), "y") != 0;
        fl_batch_release(batches[i]);
    }
    cr_expect_eq(wrong, 0);
}

Test(iterator, a_column_is_a_dlpack_tensor_and_a_missing_one_is_null)
{
    fl_iterator *iterator = start("{source: {numbers: 5}, stages: [type_cast: float16, batch: 4]}", 1);
    fl_batch *batch;
    cr_assert_eq(fl_iterator_next(iterator, &batch, NULL), FL_OK);
    const DLTensor *x = fl_batch_column(batch, "x");
    cr_expect(x->device.device_type == kDLCPU && x->dtype.code == kDLFloat && x->dtype.bits == 16 &&
              x->dtype.lanes == 1);
    cr_expect(x->ndim == 1 && x->shape[0] == 4 && !x->strides && x->byte_offset == 0);
    cr_expect_eq(fl_batch_column_count(batch), 2);
    cr_expect_null(fl_batch_column(batch, "z"));
    cr_expect_null(fl_batch_column_name(batch, 2));
    fl_batch_release(batch);
    fl_iterator_free(iterator);
}

Test(iterator, a_failure_takes_the_place_of_one_batch_and_names_its_first_bad_row)
{
    fl_iterator *iterator =
        start("{source: {numbers: {count: 30, first: 1, bad_every: 4}}, stages: [batch: 9]}", 7);
    fl_batch *batch;
    fl_error err;
    cr_expect_eq(fl_iterator_next(iterator, &batch, &err), FL_ERR_DATA);
    cr_expect_null(batch);
    cr_expect_str_eq(err.message, "number 4 is bad");
    fl_iterator_free(iterator);
    iterator = start("{source: {numbers: {count: 7, first: 1, bad_every: 4}}, stages: [batch: 2]}", 7);
    expect_epoch(iterator, "[1 2] ! [5 6] [7]");
    fl_iterator_free(iterator);
}

static void note(const char *message, void *notes)
{
    fprintf(notes, "%s; ", message);
}

Test(iterator, bad_rows_are_reported_in_order_and_only_once_delivered)
{
    char text[256] = "";
    FILE *notes = fmemopen(text, sizeof text, "w");
    fl_job *job = job_with_own_defs(
        "{source: {numbers: {count: 99, bad_every: 3}}, on_error: skip, stages: [batch: 4]}");
    fl_job_on_bad_row(job, note, notes);
    fl_iterator *iterator;
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    cr_expect_str_eq(next_text(iterator), "[1 2 4 5]");
    cr_expect_eq(fl_iterator_statistic(iterator, FL_STAT_ERRORS), 2);
    cr_expect_eq(fl_iterator_statistic(iterator, FL_STAT_SAMPLES), 4);
    fl_iterator_free(iterator);
    fl_job_free(job);
    fclose(notes);
    cr_expect_str_eq(text, "number 0 is bad; number 3 is bad; ");
}

Test(iterator, every_call_after_the_last_epoch_is_an_end)
{
    fl_job *job = job_with_own_defs("{source: {numbers: 2}}");
    fl_job_set_epochs(job, 2);
    fl_iterator *iterator;
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    const char *epochs[] = { "0 1", "0 1", "", "" };
    for (size_t i = 0; i < FL_COUNT_OF(epochs); i++)
        expect_epoch(iterator, epochs[i]);
    fl_iterator_free(iterator);
    fl_job_free(job);
}

Test(iterator, a_wait_that_times_out_loses_nothing)
{
    fl_iterator *iterator = start("{source: {numbers: 3}, stages: [wait_for_gate]}", 2);
    fl_batch *batch;
    cr_expect_eq(fl_iterator_next_within(iterator, 0, &batch, NULL), FL_TIMEOUT);
    cr_expect_eq(fl_iterator_next_within(iterator, 20, &batch, NULL), FL_TIMEOUT);
    open_gate();
    expect_epoch(iterator, "0 1 2");
    fl_iterator_free(iterator);
}

static void *cancel(void *iterator)
{
    fl_iterator_cancel(iterator);
    return NULL;
}

Test(iterator, another_thread_can_cancel_a_wait)
{
    fl_iterator *iterator = start("{source: {numbers: 3}, stages: [wait_for_gate]}", 2);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, cancel, iterator), 0);
    fl_batch *batch;
    cr_expect_eq(fl_iterator_next(iterator, &batch, NULL), FL_ERR_CANCELLED);
    pthread_join(thread, NULL);
    open_gate();
    fl_iterator_free(iterator);
}

Test(iterator, a_forked_child_gets_an_error_and_the_parent_goes_on)
{
    fl_iterator *iterator = start("{source: {numbers: 6}, stages: [batch: 2]}", 2);
    fl_batch *kept, *batch;
    cr_assert_eq(fl_iterator_next(iterator, &kept, NULL), FL_OK);
    pid_t child = fork();
    if (child == 0) {
        fl_error err;
        bool refused = fl_iterator_next(iterator, &batch, &err) == FL_ERR_USAGE &&
                       strstr(err.message, "fork") &&
                       fl_iterator_seek(iterator, 1, 0, NULL) == FL_ERR_USAGE &&
                       fl_iterator_restore(iterator, "{}", NULL) == FL_ERR_USAGE;
        fl_iterator_free(iterator);
        /* A signal skips the sanitizers' exit checks, which cannot make sense of the missing threads. */
        raise(refused ? SIGKILL : SIGABRT);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    expect_epoch(iterator, "[2 3] [4 5]");
    fl_batch_release(kept);
    fl_iterator_free(iterator);
}

Test(iterator, a_refused_key_leaves_the_job_as_it_was)
{
    fl_job *job = job_with_own_defs("{source: {numbers: 3}, stages: [batch: 2]}");
    fl_error err;
    cr_expect_eq(fl_job_set(job, "shard..x", "1", &err), FL_ERR_JOB);
    cr_expect_eq(fl_job_set(job, "stages.bach.batch_size", "1", &err), FL_ERR_JOB);
    cr_expect(strstr(err.message, "did you mean 'batch'?"), "%s", err.message);
    cr_expect_eq(fl_job_set(job, "source.numbers.first", "7", &err), FL_OK);
    fl_iterator *iterator;
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s", err.message);
    expect_epoch(iterator, "[7 8] [9]");
    fl_iterator_free(iterator);
    fl_job_free(job);
}
