#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static const DLDataType int64_type = { kDLInt, 64, 1 };

static int64_t input(const fl_call *call, const char *column)
{
    return *(const int64_t *)fl_batch_column(fl_call_inputs(call), column)->data;
}

static fl_status give(fl_call *call, int64_t value)
{
    void *data;
    fl_status status = fl_call_output(call, int64_type, 0, NULL, &data);
    if (status == FL_OK)
        *(int64_t *)data = value;
    return status;
}

static fl_status small_and_odd(fl_call *call, void *user)
{
    return input(call, "y") > 7000 ? fl_call_fail(call, FL_ERR_DATA, "too big")
                                   : give(call, input(call, "x") % 2);
}

static fl_status sum(fl_call *call, void *user)
{
    return give(call, input(call, "x") + input(call, "y"));
}

static fl_status draw(fl_call *call, void *user)
{
    return give(call, (int64_t)(fl_call_seed(call) % 1000000));
}

static fl_status place(fl_call *call, void *user)
{
    return give(call, 100 * fl_call_epoch(call) + fl_call_index(call));
}

static fl_status five_places(fl_call *call, void *user)
{
    return fl_call_index(call) == 5 ? FL_END : place(call, user);
}

static fl_status twice_the_position(fl_call *call, void *user)
{
    return give(call, 2 * fl_call_index(call) + fl_call_epoch(call));
}

static fl_status two_rows_with_one_key(fl_call *call, void *user)
{
    fl_status status = give(call, fl_call_index(call) % 2);
    return status == FL_OK ? give(call, 7 + fl_call_index(call) / 4) : status;
}

static fl_status paths(fl_call *call, void *user)
{
    static const char text[] = "/proc/self/exe\0/no/such/file";
    void *data;
    fl_status status =
        fl_call_output(call, (DLDataType){ kDLUInt, 8, 1 }, 1, &(int64_t){ sizeof text }, &data);
    if (status == FL_OK)
        memcpy(data, text, sizeof text);
    return status;
}

static fl_status create(const char *text, int workers, fl_iterator **iterator, fl_error *err)
{
    const fl_callback callbacks[] = {
        small_and_odd, sum, draw, place, five_places, twice_the_position, two_rows_with_one_key, paths
    };
    const char *names[] = {
        "small_and_odd", "sum", "draw", "place", "five_places", "twice", "keyed", "paths"
    };
    fl_job *job = job_with_own_defs(text);
    for (size_t i = 0; i < FL_COUNT_OF(names); i++)
        cr_assert_eq(fl_job_add_function(job, names[i], callbacks[i], NULL, NULL), FL_OK);
    cr_expect_eq(fl_job_add_function(job, "sum", sum, NULL, NULL), FL_ERR_USAGE);
    fl_job_set_workers(job, workers);
    fl_status status = fl_iterator_create(job, iterator, err);
    fl_job_free(job);
    return status;
}

static fl_iterator *begin(const char *text, int workers)
{
    fl_iterator *iterator;
    fl_error err;
    cr_assert_eq(create(text, workers, &iterator, &err), FL_OK, "%s", err.message);
    return iterator;
}

static void expect_epochs(const char *text, const char *first, const char *second)
{
    fl_iterator *iterator = begin(text, 3);
    expect_epoch(iterator, first);
    expect_epoch(iterator, second);
    fl_iterator_free(iterator);
}

static void expect_failure(const char *text, fl_status expected, const char *words)
{
    fl_iterator *iterator;
    fl_error err;
    fl_status status = create(text, 2, &iterator, &err);
    for (fl_batch *batch; status == FL_OK; fl_batch_release(batch))
        status = fl_iterator_next(iterator, &batch, &err);
    cr_expect_eq(status, expected, "%s", text);
    cr_expect(status < 0 && strstr(err.message, words), "%s", status < 0 ? err.message : text);
    fl_iterator_free(iterator);
}

Test(functions, a_filter_keeps_drops_or_fails_rows)
{
    expect_epochs("{source: {numbers: 9}, stages: [filter: {function: small_and_odd}, batch: 2]}",
                  "[1 3] [5 7] !", "[1 3] [5 7] !");
    expect_failure("{source: {numbers: 9}, stages: [filter: {function: small_and_odd}]}", FL_ERR_DATA,
                   "row 8: filter small_and_odd (the job, line 1): too big");
    expect_failure("{source: {numbers: 9}, stages: [filter: {function: other}]}", FL_ERR_JOB,
                   "no function 'other'");
}

Test(functions, an_op_replaces_its_columns)
{
    expect_epochs("{source: {numbers: 3}, stages: [call: {function: sum, columns: [x, y], output_columns: "
                  "x}, batch: 2]}",
                  "[0 1001] [2002]", "[0 1001] [2002]");
    expect_failure("{source: {numbers: 3}, stages: [call: {function: sum, columns: [x, y]}]}", FL_ERR_JOB,
                   "fewer outputs than the 2");
    expect_failure("{source: {numbers: 3}, stages: [call: draw, cache]}", FL_ERR_JOB, "declares no version");
}

Test(functions, the_seed_follows_the_row_and_the_epoch_but_not_the_workers)
{
    const char *job = "{source: {numbers: 40}, stages: [call: draw, batch: 40]}";
    fl_iterator *one = begin(job, 1), *several = begin(job, 5);
    char *first = epoch_text(one), *second = epoch_text(one);
    cr_expect(strcmp(first, second) != 0);
    expect_epoch(several, first);
    expect_epoch(several, second);
    free(first);
    free(second);
    fl_iterator_free(one);
    fl_iterator_free(several);
}

Test(functions, a_source_is_asked_for_rows_by_number)
{
    expect_epochs("{source: {function_source: {function: place, columns: x, rows: 6}}, shard: {num_shards: "
                  "2, shard_id: 1}}",
                  "1 3 5", "101 103 105");
}

#define GENERATOR "source: {generator: {function: five_places, columns: x}}"

Test(functions, a_generator_ends_its_own_epochs)
{
    expect_epochs("{" GENERATOR "}", "0 1 2 3 4", "100 101 102 103 104");
    expect_epochs("{" GENERATOR ", stages: [skip: 1, take: 3, batch: 2]}", "[1 2] [3]", "[101 102] [103]");
    expect_epochs("{" GENERATOR ", stages: [take: 2, repeat: 2]}", "0 1 100 101", "200 201 300 301");
    expect_failure("{" GENERATOR ", shuffle: true}", FL_ERR_JOB, "buffer_size");
    expect_failure("{" GENERATOR ", stages: [cache]}", FL_ERR_JOB, "no fixed numbers");
    expect_failure("{source: {mix: [{" GENERATOR "}]}}", FL_ERR_JOB, "in sequence");
}

Test(functions, a_generator_resumes_at_the_saved_row)
{
    const char *job = "{" GENERATOR ", stages: [batch: 2]}";
    fl_iterator *first = begin(job, 2), *second = begin(job, 2);
    char *state;
    cr_assert_eq(fl_iterator_seek(first, 3, 0, NULL), FL_OK);
    cr_expect_str_eq(next_text(first), "[300 301]");
    cr_assert_eq(fl_iterator_save(first, &state, NULL), FL_OK);
    cr_assert_eq(fl_iterator_restore(second, state, NULL), FL_OK);
    expect_epoch(second, "[302 303] [304]");
    free(state);
    fl_iterator_free(first);
    fl_iterator_free(second);
}

Test(functions, a_sampler_picks_rows)
{
    expect_epochs(
        "{source: {numbers: 9}, stages: [function_sampler: {function: twice, num_samples: 4}, batch: 3]}",
        "[0 2 4] [6]", "[1 3 5] [7]");
    expect_failure("{source: {numbers: 5}, on_error: skip, stages: [function_sampler: {function: twice, "
                   "num_samples: 4}]}",
                   FL_ERR_USAGE, "picked row 6, and there are 5 rows");
}

Test(functions, a_samplers_key_stands_for_the_epoch_and_the_position)
{
    fl_iterator *iterator =
        begin("{source: {numbers: 2}, stages: [function_sampler: {function: keyed, "
              "num_samples: 5, with_keys: true}, call: {function: draw, columns: x}, batch: 5]}",
              2);
    fl_batch *first, *second;
    cr_assert_eq(fl_iterator_next(iterator, &first, NULL), FL_OK);
    cr_assert_eq(fl_iterator_next(iterator, &second, NULL), FL_END);
    cr_assert_eq(fl_iterator_next(iterator, &second, NULL), FL_OK);
    const int64_t *draws = fl_batch_column(first, "x")->data;
    cr_expect(draws[0] == draws[2] && draws[1] == draws[3] && draws[0] != draws[1] && draws[0] != draws[4]);
    cr_expect_arr_eq(draws, fl_batch_column(second, "x")->data, 5 * sizeof *draws);
    fl_batch_release(first);
    fl_batch_release(second);
    fl_iterator_free(iterator);
}

Test(functions, listed_files_are_examined_only_when_they_are_read)
{
    fl_iterator *iterator = begin("{source: {function_files: {function: paths}}}", 2);
    fl_batch *batch;
    fl_error err;
    cr_assert_eq(fl_iterator_next(iterator, &batch, NULL), FL_OK);
    cr_expect_arr_eq(fl_batch_column(batch, "image")->data, "\177ELF", 4);
    fl_batch_release(batch);
    cr_expect_eq(fl_iterator_next(iterator, &batch, &err), FL_ERR_DATA);
    cr_expect(strstr(err.message, "/no/such/file: cannot read"), "%s", err.message);
    fl_iterator_free(iterator);
    expect_failure("{source: {function_files: {function: place}}}", FL_ERR_USAGE, "ended by a zero");
    fl_job *job = job_with_own_defs("{source: {function_files: {function: paths}}, stages: [cache]}");
    char *json = NULL;
    cr_assert_eq(fl_job_add_function(job, "paths", paths, NULL, NULL), FL_OK);
    cr_expect_eq(fl_job_describe(job, &json, &err), FL_OK, "%s", err.message);
    free(json);
    fl_job_free(job);
}

Test(functions, epochs_are_counted_from_the_latest_seek)
{
    fl_job *job = job_with_own_defs("{source: {numbers: 2}}");
    fl_iterator *iterator;
    fl_job_set_epochs(job, 1);
    cr_assert_eq(fl_iterator_create(job, &iterator, NULL), FL_OK);
    cr_assert_eq(fl_iterator_seek(iterator, 7, 0, NULL), FL_OK);
    expect_epoch(iterator, "0 1");
    expect_epoch(iterator, "");
    fl_iterator_free(iterator);
    fl_job_free(job);
}
