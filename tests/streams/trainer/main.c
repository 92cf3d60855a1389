/*
 * A trainer on the public API that does as it is told: `test_trainer JOB_TEXT STEP...`. It prints a line of
 * JSON for each step that reads. The steps are
 *   hoard       from now on keep each batch, and hash it only at the end of the step
 *   scribble    from now on overwrite each batch after hashing it
 *   epoch       read to the end of the epoch
 *   read=N      read N items
 *   seek=EPOCH  go to the start of an epoch
 *   pause       wait for a line on stdin
 *   fork        leave a child that waits for stdin too, and print a line
 *   serve=NAME  as the first step: be the producer of a stream with one trainer
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "feedline/feedline.h"

enum {
    MOST_HOARDED = 4096
};

static bool hoards, scribbles;

/* As `feedline run --digest` does it. */
static void use(fl_batch *batch, XXH3_state_t *digest)
{
    for (int i = 0; i < fl_batch_column_count(batch); i++) {
        const DLTensor *tensor = fl_batch_column(batch, fl_batch_column_name(batch, i));
        int64_t type[] = { tensor->dtype.code, tensor->dtype.bits, tensor->ndim };
        size_t size = tensor->dtype.bits / 8;
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        XXH3_128bits_update(digest, type, sizeof type);
        XXH3_128bits_update(digest, tensor->shape, (size_t)tensor->ndim * sizeof *tensor->shape);
        XXH3_128bits_update(digest, tensor->data, size);
        if (scribbles)
            memset(tensor->data, 0xee, size);
    }
    fl_batch_release(batch);
}

static fl_status read_items(fl_iterator *iterator, long most, fl_error *err)
{
    static fl_batch *hoard[MOST_HOARDED];
    XXH3_state_t *digest = XXH3_createState();
    XXH3_128bits_reset(digest);
    int hoarded = 0, bad = 0;
    fl_status status = FL_OK;
    for (long count = 0; count < most && (status == FL_OK || status == FL_ERR_DATA); count++) {
        fl_batch *batch;
        status = fl_iterator_next(iterator, &batch, err);
        bad += status == FL_ERR_DATA;
        if (batch && hoards && hoarded < MOST_HOARDED)
            hoard[hoarded++] = batch;
        else if (batch)
            use(batch, digest);
    }
    for (int i = 0; i < hoarded; i++)
        use(hoard[i], digest);
    XXH128_hash_t hash = XXH3_128bits_digest(digest);
    XXH3_freeState(digest);
    if (status < 0)
        return status;
    printf("{\"digest\": \"%016" PRIx64 "%016" PRIx64 "\", \"bad\": %d, \"batches_per_epoch\": %" PRId64
           "}\n",
           hash.high64, hash.low64, bad, fl_iterator_statistic(iterator, FL_STAT_BATCHES_PER_EPOCH));
    fflush(stdout);
    return FL_OK;
}

static const char *value_of(const char *step, const char *start)
{
    return step && strncmp(step, start, strlen(start)) == 0 ? step + strlen(start) : NULL;
}

static fl_status take_step(fl_iterator *iterator, const char *step, fl_error *err)
{
    hoards |= strcmp(step, "hoard") == 0;
    scribbles |= strcmp(step, "scribble") == 0;
    if (strcmp(step, "pause") == 0)
        getchar();
    if (strcmp(step, "fork") == 0) {
        if (fork() == 0)
            _exit(getchar() == EOF);
        puts("{}");
        fflush(stdout);
    }
    if (strcmp(step, "epoch") == 0)
        return read_items(iterator, INT32_MAX, err);
    if (value_of(step, "read="))
        return read_items(iterator, strtol(value_of(step, "read="), NULL, 10), err);
    if (value_of(step, "seek="))
        return fl_iterator_seek(iterator, strtol(value_of(step, "seek="), NULL, 10), 0, err);
    return FL_OK;
}

int main(int argc, char **argv)
{
    fl_job *job = NULL;
    fl_iterator *iterator = NULL;
    fl_error err = { "give a job and some steps" };
    fl_status status = argc > 2 ? fl_job_parse(argv[1], &job, &err) : FL_ERR_USAGE;
    if (status == FL_OK && value_of(argv[2], "serve="))
        status = fl_job_serve(job, value_of(argv[2], "serve="), 1, 0, &err);
    if (status == FL_OK)
        status = fl_iterator_create(job, &iterator, &err);
    for (int i = 2; i < argc && status == FL_OK; i++)
        status = take_step(iterator, argv[i], &err);
    if (status != FL_OK)
        fprintf(stderr, "%s\n", err.message);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return status != FL_OK;
}
