/* `feedline init` */
#include <errno.h>

#include "cli/dataset/open.h"
#include "cli/init/training_job.h"
#include "cli/output_file.h"
#include "cli/yaml.h"

enum {
    ROWS_SAMPLED = 500
};

static fl_status take_sample(const dataset *data, const summary **sample, fl_error *err)
{
    /* Shuffling shards would index them all first, and their writers have mostly shuffled them. */
    examination how = { .moments = true,
                        .limit = ROWS_SAMPLED,
                        .output = flag_text(data->given, "output"),
                        .is_shuffled = int_field(data->detected, "files") < 0,
                        .doing = "sampling",
                        .rows = ROWS_SAMPLED };
    fl_status status = summarize(data, how, sample, err);
    if (status == FL_OK)
        status = require_rows(*sample, err);
    const feature *image = find_feature(*sample, data->image_column);
    if (status != FL_OK || ((*sample)->rows > 0 && (!image || !image->images || image->images->good > 0)))
        return status;
    return fl_fail(err, FL_ERR_DATA, "the dataset has no good rows to make a job for; see `feedline verify`");
}

static fl_status write_job(const options *given, const fl_value *job, fl_error *err)
{
    const char *path = flag_text(given, "output");
    FILE *out = path ? open_output_file(path, has_flag(given, "force") ? "w" : "wx") : stdout;
    if (out)
        print_yaml(out, job);
    if (!path || (out && (ferror(out) | fclose(out)) == 0))
        return FL_OK;
    return fl_fail(err, FL_ERR_IO, "cannot write '%s': %s", path,
                   errno == EEXIST ? "it exists; add --force to replace it" : strerror(errno));
}

static int init(const options *given)
{
    fl_error err;
    dataset data;
    const summary *sample;
    fl_status status = dataset_open(given, FL_SPLITS_TRAINING, &data, &err);
    if (status == FL_OK && data.is_job)
        return report_bad_usage("init takes a dataset, not the job", given->operands[0]);
    if (status == FL_OK)
        status = take_sample(&data, &sample, &err);
    if (status == FL_OK)
        status = write_job(given, make_training_job(sample), &err);
    return report_status(status, &err);
}

static const flag flags[] = {
    { "output", "FILE", "Write the job to this file (default: print it)", .letter = 'o' },
    { "force", NULL, "Replace the file if it exists" },
    { WORKERS_FLAG },
    { 0 },
};

const command init_command = {
    .name = "init",
    .operands = { { PATH_OPERAND } },
    .summary = "Write a commented training job for a dataset",
    .details = PATH_DETAILS ".",
    .example = "data/train -o train.yaml",
    .flags = flags,
    .run = init,
};
