/* `feedline init` */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/dataset/probe.h"
#include "cli/dataset/recipe.h"

enum {
    ROWS_SAMPLED = 500
};

static fl_status take_sample(const dataset *data, census *sample, fl_error *err)
{
    /* Shuffling records would index them all first, and their writers have mostly shuffled them. */
    scan how = { .moments = true,
                 .limit = ROWS_SAMPLED,
                 .output = flag_text(data->given, "output"),
                 .is_shuffled = !dataset_is(data, "tfrecord"),
                 .doing = "sampling",
                 .rows = ROWS_SAMPLED };
    fl_status status = census_take(data, how, sample, err);
    if (status == FL_OK)
        status = require_rows(sample, err);
    const feature *image = census_feature(sample, data->image_column);
    if (status != FL_OK || (sample->rows > 0 && (!image || !image->images || image->images->good > 0)))
        return status;
    return fail(err, FL_ERR_DATA, "the dataset has no good rows to make a job for; see `feedline verify`");
}

static int write_job(const options *given, const census *sample, const list_split *split_column)
{
    const char *path = flag_text(given, "output");
    if (!path) {
        write_recipe(stdout, sample, split_column);
        return EXIT_SUCCESS;
    }
    FILE *out = fopen(path, has_flag(given, "force") ? "w" : "wx");
    if (out)
        write_recipe(out, sample, split_column);
    if (out && (ferror(out) | fclose(out)) == 0)
        return EXIT_SUCCESS;
    return report_unwritable(path,
                             errno == EEXIST ? "it exists; add --force to replace it" : strerror(errno));
}

static int init(const options *given)
{
    fl_error err;
    dataset data;
    census sample;
    fl_status status = dataset_open(given, TRAINING_PART, &data, &sample, &err);
    census_free(&sample);
    int exit_status = EXIT_SUCCESS;
    if (status == FL_OK && data.is_job)
        exit_status = report_bad_usage("init takes a dataset, not the job", given->operands[0]);
    else if (status == FL_OK)
        status = take_sample(&data, &sample, &err);
    list_split split_column = { 0 };
    if (status == FL_OK && !data.is_job && dataset_is(&data, "file_list"))
        status = list_find_split(&sample, &split_column, &err);
    if (status == FL_OK && !data.is_job)
        exit_status = write_job(given, &sample, &split_column);
    free(split_column.parameters);
    census_free(&sample);
    dataset_free(&data);
    return status == FL_OK ? exit_status : report_failure(status, &err);
}

static const flag flags[] = {
    { "output", "FILE", "Write the job to this file (default: print it)", .letter = 'o' },
    { "force", NULL, "Replace the file if it exists" },
    WORKERS_FLAG,
    { 0 },
};

const command init_command = {
    .name = "init",
    .operands = { PATH_OPERAND },
    .summary = "Write a commented training job for a dataset",
    .details = PATH_DETAILS ".",
    .example = "data/train -o train.yaml",
    .flags = flags,
    .run = init,
};
