#include "tests/fuzz/sharing.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "pipeline/sink/assignment.h"

enum {
    MOST_ITEMS = 8
};

static fl_job *job_of(const char *text)
{
    fl_job *job;
    if (fl_job_parse(text, &job, NULL) != FL_OK)
        abort();
    fl_job_set_workers(job, 1);
    return job;
}

/* The input flips bits of the true bytes, which the fuzzer could not guess, and says how many are cut off. */
static size_t damage(uint8_t *bytes, size_t length, const char *flips, size_t size)
{
    for (size_t i = 1; i < FL_MIN(size, length + 1); i++)
        bytes[i - 1] ^= (uint8_t)flips[i];
    return length - (size > 0 ? FL_MIN((size_t)(uint8_t)flips[0], length) : 0);
}

static void read_some(fl_iterator *iterator)
{
    fl_batch *batch;
    for (int i = 0; i < MOST_ITEMS && fl_iterator_statistic(iterator, FL_STAT_AWAITED_TICKET) < 0; i++)
        if (fl_iterator_next(iterator, &batch, NULL) == FL_OK)
            fl_batch_release(batch);
}

static void run_with(const char *text, fl_snapshot *snapshot)
{
    fl_job *job = job_of(text);
    fl_iterator *iterator = NULL;
    if (fl_job_add_snapshot(job, snapshot, NULL) == FL_OK &&
        fl_iterator_create(job, &iterator, NULL) == FL_OK)
        read_some(iterator);
    fl_iterator_free(iterator);
    fl_job_free(job);
}

void fuzz_snapshot(const char *flips, size_t size)
{
    static const char *const jobs[] = { "{source: {image_folder: {path: pictures, with_names: true}}}",
                                        "{source: {tfrecord: records}}",
                                        "{source: {file_list: pictures/list}}" };
    const char *text = jobs[size % FL_COUNT_OF(jobs)];
    fl_snapshot *listed, *loaded;
    void *bytes;
    size_t length;
    if (fl_snapshot_create(&listed, NULL) != FL_OK)
        abort();
    run_with(text, listed);
    if (fl_snapshot_save(listed, &bytes, &length, NULL) != FL_OK || length == 0)
        abort();
    if (fl_snapshot_load(bytes, damage(bytes, length, flips, size), &loaded, NULL) == FL_OK)
        run_with(text, loaded);
    fl_snapshot_free(loaded);
    fl_snapshot_free(listed);
    free(bytes);
}

static fl_iterator *helper_of(const char *text, const char *brief)
{
    fl_job *job = job_of(text);
    fl_iterator *helper = NULL;
    if (fl_job_set_brief(job, brief, NULL) == FL_OK && fl_iterator_create(job, &helper, NULL) != FL_OK)
        helper = NULL;
    fl_job_free(job);
    return helper;
}

void fuzz_parcel(const char *flips, size_t size)
{
    static const char *const jobs[] = {
        "{source: {tfrecord: {files: records, columns: [id, name]}}, stages: [batch: 2]}",
        "{source: {tfrecord: {files: records, columns: [id, words]}}, stages: [batch: 2, type_cast: int8]}",
        "{source: {tfrecord: {files: records, columns: [words]}}, stages: [reshape: [1]], on_error: replace}",
        "{source: {tfrecord: {files: records, columns: [name], lists: [name]}}, stages: [batch: 2]}",
    };
    const char *text = jobs[size % FL_COUNT_OF(jobs)];
    fl_job *job = job_of(text);
    fl_iterator *helped, *helper;
    fl_ticket tickets[4];
    char *brief;
    void *parcel = NULL;
    int64_t count;
    size_t length = 0;
    fl_job_use_helpers(job);
    if (fl_iterator_create(job, &helped, NULL) != FL_OK || fl_iterator_brief(helped, &brief, NULL) != FL_OK ||
        !(helper = helper_of(text, brief)) ||
        fl_iterator_take_tickets(helped, 0, tickets, FL_COUNT_OF(tickets), &count, NULL) != FL_OK ||
        fl_iterator_compute(helper, tickets, count, &parcel, &length, NULL) != FL_OK)
        abort();
    if (fl_iterator_supply(helped, parcel, damage(parcel, length, flips, size), NULL) == FL_OK)
        read_some(helped);
    fl_iterator_free(helped);
    fl_iterator_free(helper);
    fl_job_free(job);
    free(brief);
    free(parcel);
}

void fuzz_brief(const char *text, size_t size)
{
    fl_iterator_free(helper_of("{source: {tfrecord: records}, shard: {machine_local: true}}", text));
}

void fuzz_part(const char *text, size_t size)
{
    fl_assignment part;
    if (fl_assignment_parse(text, &part, NULL) == FL_OK && (part.first < 0 || part.first >= part.end))
        abort();
}
