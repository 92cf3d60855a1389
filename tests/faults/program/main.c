/*
 * `faulty_run JOB [resume|describe|arrow|parts|helper]` takes a job through the public API, under the fault
 * that preload/faults.h describes, and then prints on separate lines: status, digest, calls, blocks left,
 * descriptors left, and any message.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "feedline/feedline.h"
#include "tests/faults/preload/faults.h"
#include "tests/faults/program/sharing.h"
#include "tests/faults/program/table.h"

static uint64_t digest;

static void use(fl_batch *batch)
{
    for (int i = 0; i < fl_batch_column_count(batch); i++) {
        const DLTensor *tensor = fl_batch_column(batch, fl_batch_column_name(batch, i));
        size_t size = tensor->dtype.bits / 8;
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        digest = XXH64(tensor->data, size, digest);
    }
    fl_batch_release(batch);
}

static fl_status read_items(fl_iterator *iterator, int most, fl_error *err)
{
    fl_status status = FL_OK;
    for (fl_batch *batch; most-- > 0 && (status = fl_iterator_next(iterator, &batch, err)) == FL_OK;)
        use(batch);
    return status == FL_END ? FL_OK : status;
}

static fl_status describe(fl_status (*write)(const fl_job *, char **, fl_error *), const fl_job *job,
                          fl_error *err)
{
    char *json;
    fl_status status = write(job, &json, err);
    if (status == FL_OK) {
        digest = XXH64(json, strlen(json), digest);
        free(json);
    }
    return status;
}

static fl_status run(const char *path, const char *extra, fl_error *err)
{
    if (strcmp(extra, "parts") == 0)
        return write_in_parts(path, err);
    if (strcmp(extra, "helper") == 0)
        return read_with_helper(path, use, err);
    bool resumes = strcmp(extra, "resume") == 0, describes = strcmp(extra, "describe") == 0;
    fl_job *job = NULL;
    fl_iterator *iterator = NULL;
    char *state = NULL;
    fl_status status = fl_job_open(path, &job, err);
    if (status == FL_OK && strcmp(extra, "arrow") == 0)
        status = add_table(job, err);
    if (status == FL_OK && describes && (status = describe(fl_job_to_json, job, err)) == FL_OK)
        status = describe(fl_job_describe, job, err);
    if (status == FL_OK) {
        fl_job_set_workers(job, 2);
        fl_job_set_epochs(job, 1);
        status = fl_iterator_create(job, &iterator, err);
    }
    if (status == FL_OK && resumes && (status = read_items(iterator, 1, err)) == FL_OK &&
        (status = fl_iterator_save(iterator, &state, err)) == FL_OK)
        status = fl_iterator_restore(iterator, state, err);
    if (status == FL_OK)
        status = read_items(iterator, INT32_MAX, err);
    free(state);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return status;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int main(int count, char **arguments)
{
    fl_error err = { "" };
    int descriptors = open_descriptors();
    fl_status status = run(arguments[1], count > 2 ? arguments[2] : "", &err);
    fault_stop();
    printf("%d\n%" PRIx64 "\n%ld\n%ld\n%d\n%s\n", status, digest, fault_calls(), fault_live_blocks(),
           open_descriptors() - descriptors, status == FL_OK ? "" : err.message);
    return 0;
}
