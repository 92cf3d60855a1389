/*
 * A training loop's skeleton: consumer JOB [IMAGE_FOLDER]
 * Build it with: cc consumer.c -lfeedline
 */
#include <inttypes.h>
#include <stdio.h>

#include <feedline/feedline.h>

enum {
    EPOCHS = 2
};

/* An engine would run its step on images->data here. */
static void train_step(const DLTensor *images)
{
    printf("%d-bit batch of shape", images->dtype.bits);
    for (int axis = 0; axis < images->ndim; axis++)
        printf(" %" PRId64, images->shape[axis]);
    printf("\n");
}

static fl_status train(fl_iterator *iterator, fl_error *err)
{
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        fl_batch *batch;
        fl_status status;
        while ((status = fl_iterator_next(iterator, &batch, err)) == FL_OK) {
            train_step(fl_batch_column(batch, fl_batch_column_name(batch, 0)));
            fl_batch_release(batch);
        }
        if (status != FL_END)
            return status;
        printf("epoch %d done, %" PRId64 " samples so far\n", epoch,
               fl_iterator_statistic(iterator, FL_STAT_SAMPLES));
    }
    return FL_OK;
}

static void print_warning(const char *message, void *user)
{
    fprintf(stderr, "warning: %s\n", message);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: consumer JOB [IMAGE_FOLDER]\n");
        return 2;
    }
    fl_error err;
    fl_job *job;
    fl_iterator *iterator = NULL;
    fl_status status = fl_job_open(argv[1], &job, &err);
    if (status == FL_OK && argc > 2)
        status = fl_job_set(job, "source.image_folder.path", argv[2], &err);
    if (status == FL_OK) {
        fl_job_set_epochs(job, EPOCHS);
        fl_job_on_warning(job, print_warning, NULL);
        status = fl_iterator_create(job, &iterator, &err);
    }
    if (status == FL_OK)
        status = train(iterator, &err);
    if (status != FL_OK)
        fprintf(stderr, "error: %s\n", err.message);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return status == FL_OK ? 0 : 1;
}
