#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

static fl_status write_part(const char *text, const char *part, fl_error *err)
{
    fl_job *job = job_with_own_defs(text);
    fl_iterator *iterator = NULL;
    fl_status status = fl_job_set_part(job, part, err);
    if (status == FL_OK)
        status = fl_iterator_create(job, &iterator, err);
    for (fl_batch *batch; status == FL_OK && (status = fl_iterator_next(iterator, &batch, err)) == FL_OK;)
        fl_batch_release(batch);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return status;
}

static fl_status list(const char *text, fl_parts **parts, fl_error *err)
{
    fl_job *job = job_with_own_defs(text);
    fl_status status = fl_parts_list(job, parts, err);
    fl_job_free(job);
    return status;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

Test(parts, an_output_is_committed_only_once_every_part_is_written)
{
    char folder[] = "/tmp/feedline-test-XXXXXX";
    cr_assert(mkdtemp(folder));
    const fl_phrase job = fl_phrase_of("{source: {numbers: 10}, output: {tfrecord: {path: %s/a, shards: 3}}}",
                                       folder),
                    reading = fl_phrase_of("{source: {tfrecord: {files: '%s/a-*', columns: [x]}}}", folder);
    fl_parts *parts, *other;
    fl_error err;
    int64_t items;
    cr_assert_eq(list(job.text, &parts, &err), FL_OK, "%s", err.message);
    cr_assert_eq(fl_parts_count(parts), 3);
    cr_expect(fl_parts_get(parts, 2, &items) && items == 4 && !fl_parts_get(parts, 3, NULL));
    cr_expect_eq(list(job.text, &other, &err), FL_ERR_IO);
    cr_expect(!other && strstr(err.message, "another process is writing"), "%s", err.message);
    for (int number = 2; number >= 0; number--) {
        cr_expect_eq(fl_parts_commit(parts, &err), FL_ERR_USAGE);
        cr_expect(strstr(err.message, "are missing"), "%s", err.message);
        cr_expect_eq(write_part(job.text, fl_parts_get(parts, number, NULL), &err), FL_END, "%s",
                     err.message);
    }
    fl_job *early = job_with_own_defs(reading.text);
    cr_expect(fl_job_describe(early, &(char *){ 0 }, &err) < 0 && strstr(err.message, "not been finished"));
    fl_job_free(early);
    cr_expect(fl_parts_commit(parts, NULL) == FL_OK && fl_parts_commit(parts, NULL) == FL_OK);
    fl_iterator *iterator = start(reading.text, 1);
    expect_epoch(iterator, "0 1 2 3 4 5 6 7 8 9");
    fl_iterator_free(iterator);

    cr_expect_eq(write_part(job.text, "feedline part 1: 0", NULL), FL_ERR_USAGE);
    cr_expect_eq(write_part("{source: {numbers: 10}}", fl_parts_get(parts, 0, NULL), NULL), FL_ERR_JOB);
    cr_expect_eq(list("{source: {numbers: 10}}", &other, NULL), FL_ERR_JOB);
    fl_parts_free(parts);
    cr_assert_eq(list(job.text, &parts, NULL), FL_OK);
    cr_expect_eq(fl_parts_count(parts), 0);
    fl_parts_free(parts);
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}
