/* Regroup stages and combined cursors with C functions, which the sanitizers can follow. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static int64_t x_of(const fl_batch *row)
{
    return *(const int64_t *)fl_batch_column(row, "x")->data;
}

static fl_status give(fl_call *call, int64_t value)
{
    void *data;
    fl_status status = fl_call_output(call, (DLDataType){ kDLInt, 64, 1 }, 0, NULL, &data);
    if (status == FL_OK)
        *(int64_t *)data = value;
    return status;
}

/* x gives x % 3 rows: 10x, 10x + 1. */
static fl_status spread(fl_call *call, void *user)
{
    int64_t x = x_of(fl_call_inputs(call));
    return fl_call_index(call) == x % 3 ? FL_END : give(call, 10 * x + fl_call_index(call));
}

static fl_status growing(fl_call *call, void *user)
{
    return give(call, fl_call_index(call) + 1);
}

static fl_status total(fl_call *call, void *user)
{
    int64_t sum = 100 * fl_call_index(call);
    for (int64_t i = 0; fl_call_row(call, i); i++)
        sum += x_of(fl_call_row(call, i));
    return give(call, sum);
}

static fl_status three(fl_call *call, void *user)
{
    return fl_call_index(call) == 3 ? FL_END : give(call, 50 + fl_call_index(call));
}

/* These two share a number with no lock, which is sound only if no op runs while a hook does. */
static fl_status set_shift(fl_call *call, void *shift)
{
    *(int64_t *)shift = 100 * fl_call_index(call);
    return FL_OK;
}

static fl_status shifted(fl_call *call, void *shift)
{
    return give(call, x_of(fl_call_inputs(call)) + *(const int64_t *)shift);
}

static fl_iterator *begin(const char *text, int workers, int64_t *shift)
{
    const fl_callback callbacks[] = { spread, growing, total, three, set_shift, shifted };
    const char *names[] = { "spread", "growing", "total", "three", "set_shift", "shifted" };
    fl_job *job = job_with_own_defs(text);
    for (size_t i = 0; i < FL_COUNT_OF(names); i++)
        cr_assert_eq(fl_job_add_function(job, names[i], callbacks[i], shift, NULL), FL_OK);
    fl_job_set_workers(job, workers);
    fl_iterator *iterator;
    fl_error err;
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s", err.message);
    fl_job_free(job);
    return iterator;
}

/* Each state is restored into an iterator that is busy prefetching from the one before. */
static void expect_resumable(const char *text, const char *expected)
{
    for (int workers = 1; workers <= 4; workers += 3) {
        int64_t shifts[2];
        fl_iterator *first = begin(text, workers, &shifts[0]), *second = begin(text, workers, &shifts[1]);
        for (const char *rest = expected;; rest += *rest == ' ') {
            char *state;
            cr_assert_eq(fl_iterator_save(first, &state, NULL), FL_OK);
            cr_assert_eq(fl_iterator_restore(second, state, NULL), FL_OK, "%s", state);
            free(state);
            expect_epoch(second, rest);
            const char *item = next_text(first);
            cr_assert(*rest ? strncmp(item, rest, strlen(item)) == 0 : *item == '|', "%s: %s at %s", text,
                      item, rest);
            if (!*rest)
                break;
            rest += strlen(item);
        }
        expect_epoch(first, expected);
        fl_iterator_free(first);
        fl_iterator_free(second);
    }
}

#define SPREAD "flat_map: {function: spread, output_columns: x}"
#define THREE(column) "{source: {generator: {function: three, columns: " column "}}}"
#define ODD "{source: {numbers: 8}, stages: [drop_multiples: 2, project: x]}"

Test(regroup, flat_map_gives_any_number_of_rows)
{
    expect_resumable("{source: {numbers: 9}, stages: [" SPREAD "]}", "10 20 21 40 50 51 70 80 81");
    expect_resumable("{source: {numbers: 9}, stages: [drop_multiples: 4, " SPREAD ", batch: 4]}",
                     "[10 20 21 50] [51 70]");
    expect_resumable("{source: {numbers: 9}, stages: [" SPREAD ", shard: {num_shards: 2, shard_id: 1}]}",
                     "20 40 51 80 81");
}

Test(regroup, functions_size_and_make_batches)
{
    expect_resumable("{source: {numbers: 9}, stages: [function_batch: {size_function: growing}]}",
                     "[0] [1 2] [3 4 5] [6 7 8]");
    expect_resumable(
        "{source: {numbers: 9}, stages: [function_batch: {size_function: growing, drop_remainder: true}]}",
        "[0] [1 2] [3 4 5]");
    expect_resumable("{source: {numbers: 7}, stages: [function_batch: {batch_size: 3, function: total, "
                     "input_columns: x}]}",
                     "3 112 206");
    expect_resumable("{source: {numbers: 8}, stages: [drop_multiples: 2, function_batch: {batch_size: 3, "
                     "function: total, input_columns: x}]}",
                     "9 107");
}

Test(regroup, hooks_run_between_the_steps_of_their_ops)
{
    expect_resumable("{source: {numbers: 5}, stages: [hooks: {function: set_shift, step_size: 2, stages: "
                     "[call: {function: shifted}]}, batch: 3]}",
                     "[0 1 202] [203 404]");
}

Test(regroup, zip_and_concat_take_rows_that_come_in_sequence)
{
    expect_resumable("{source: {concat: [" THREE("x") ", " ODD ", " THREE("x") "]}}",
                     "50 51 52 1 3 5 7 50 51 52");
    expect_resumable("{source: {zip: [" ODD ", " THREE("y") "]}}", "1 3 5");
    expect_resumable("{source: {zip: [" THREE("y") ", " ODD "]}, stages: [project: x, repeat: 2, batch: 2]}",
                     "[1 3] [5 1] [3 5]");
}

Test(regroup, a_state_has_room_for_any_number_of_cursors)
{
    expect_resumable("{source: {zip: [" ODD ", " THREE("a") ", " THREE("b") ", " THREE("c") ", " THREE(
                         "d") ", " THREE("e") ", " THREE("f") ", " THREE("g") ", " THREE("h") "]}}",
                     "1 3 5");
    expect_resumable("{source: {numbers: 30}, stages: [drop_multiples: 2, skip: 1, skip: 1, skip: 1, skip: "
                     "1, skip: 1, skip: 1, skip: 1, skip: 1, skip: 1, take: 4]}",
                     "19 21 23 25");
}
