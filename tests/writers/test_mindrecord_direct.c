/* The public functions that write MindRecord rows one at a time. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "feedline/feedline.h"

#define OPTIONS                                                                                              \
    "{\"path\": \"x\", \"shards\": 2, \"page_size\": 32768, "                                                \
    "\"schema\": {\"name\": {\"type\": \"string\"}, \"ids\": {\"type\": \"int32\", \"shape\": [-1, 2]}}}"

static fl_error err;
static char folder[] = "/tmp/feedline-test-XXXXXX";

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

/* It fails if anything else is left. */
static void remove_folder(void)
{
    static const char *const names[] = { "x0", "x0.db", "x1", "x1.db" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unlink(names[i]);
    cr_expect_eq(rmdir(folder), 0);
}

TestSuite(mindrecord_direct, .init = enter_folder);

static fl_status write_row(fl_mindrecord_writer *writer, int shard, const int32_t *ids, size_t count)
{
    return fl_mindrecord_write(writer, shard, 2, (const void *[]){ ids, "cat" },
                               (size_t[]){ count * sizeof *ids, 3 }, &err);
}

Test(mindrecord_direct, rows_that_are_refused_are_left_out_and_the_rest_are_read_back)
{
    static const int32_t ids[40000] = { -129, 70000, 3, INT32_MIN };
    fl_mindrecord_writer *writer;
    cr_assert_eq(fl_mindrecord_create(OPTIONS, &writer, &err), FL_OK, "%s", err.message);
    cr_expect_eq(write_row(writer, 1, ids, 4), FL_OK);
    cr_expect_eq(write_row(writer, 0, NULL, 0), FL_OK);
    cr_expect_eq(write_row(writer, 0, ids, 3), FL_ERR_DATA);
    cr_expect_eq(write_row(writer, 0, ids, 40000), FL_ERR_JOB);
    cr_expect_eq(write_row(writer, 2, ids, 2), FL_ERR_USAGE);
    cr_expect_eq(fl_mindrecord_commit(writer, &err), FL_OK, "%s", err.message);
    cr_expect_eq(fl_mindrecord_commit(writer, &err), FL_ERR_USAGE);
    fl_mindrecord_free(writer);
    cr_expect_eq(fl_mindrecord_create(OPTIONS, &writer, &err), FL_ERR_IO);

    char *json;
    cr_assert_eq(fl_mindrecord_describe("x1", &json, &err), FL_OK);
    cr_expect(strstr(json, "\"path\": \"x\", \"files\": [\"x0\", \"x1\"]"), "%s", json);
    free(json);

    fl_job *job;
    fl_iterator *iterator;
    fl_batch *batch;
    cr_assert_eq(fl_job_parse("source: {mindrecord: x0}", &job, &err), FL_OK);
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s", err.message);
    for (int64_t pairs = 0; pairs <= 2; pairs += 2) {
        cr_assert_eq(fl_iterator_next(iterator, &batch, &err), FL_OK, "%s", err.message);
        const DLTensor *column = fl_batch_column(batch, "ids");
        cr_assert_eq(column->shape[0], pairs);
        cr_expect(pairs == 0 || memcmp(column->data, ids, 4 * sizeof *ids) == 0);
        fl_batch_release(batch);
    }
    cr_expect_eq(fl_iterator_next(iterator, &batch, &err), FL_END);
    fl_iterator_free(iterator);
    fl_job_free(job);
    remove_folder();
}

Test(mindrecord_direct, a_writer_that_is_not_committed_leaves_nothing)
{
    fl_mindrecord_writer *writer;
    cr_expect_eq(fl_mindrecord_create("{\"path\": \"x\"}", NULL, &err), FL_OK);
    cr_expect_eq(fl_mindrecord_create("{\"path\": \"x\"}", &writer, &err), FL_ERR_JOB);
    cr_assert_eq(fl_mindrecord_create(OPTIONS, &writer, &err), FL_OK, "%s", err.message);
    cr_expect_eq(write_row(writer, 1, (int32_t[]){ 1, 2 }, 2), FL_OK);
    fl_mindrecord_free(writer);
    cr_expect_neq(access("x1", F_OK), 0);
    remove_folder();
}
