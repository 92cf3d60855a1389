/* `feedline convert` */
#include <stdlib.h>

#include "cli/dataset/conversion.h"
#include "cli/dataset/dataset.h"
#include "cli/output.h"
#include "cli/runner.h"

static fl_status open_conversion(const options *given, fl_job **job, fl_error *err)
{
    char *text;
    fl_status status = compose_conversion(given, &text, err);
    if (status == FL_OK)
        status = fl_job_parse(text, job, err);
    free(text);
    if (status == FL_OK)
        status = adjust_job(given, *job, err);
    return status == FL_OK ? adjust_output(given, *job, err) : status;
}

static int convert(const options *given)
{
    if (!has_flag(given, "print-job"))
        return run_and_report(given, open_conversion, 1);
    char *text;
    fl_error err;
    fl_status status = compose_conversion(given, &text, &err);
    if (status == FL_OK)
        fputs(text, stdout);
    free(text);
    return status == FL_OK ? EXIT_SUCCESS : report_failure(status, &err);
}

static const flag flags[] = {
    { "resize", "N", "Scale each image's shorter side to N, and encode it as a JPEG", 1, 65500 },
    { "quality", "Q", "Encode each image as a JPEG of this quality (with --resize: 90)", 1, 100 },
    { "rgb", NULL, "With those, accept the loss of transparency, 16 bits and animation" },
    { "shards", "N", "TFRecord files to write (default: one for every 1,024 rows)", 1, MOST_SHARDS },
    { "compression", "KIND", "Of the TFRecord files: gzip or zlib",
      .choices = (const char *const[]){ "none", "gzip", "zlib", NULL } },
    { "to", "KIND", "What to write: tfrecord or image_folder",
      .choices = (const char *const[]){ "tfrecord", "image_folder", NULL } },
    { "usage", "PART", "Of MNIST or CIFAR: train, test or all",
      .choices = (const char *const[]){ "train", "test", "all", NULL } },
    { "shuffle", NULL, "Mix the rows, so that each shard holds many classes" },
    { "skip-bad", NULL, "Report and leave out the rows that cannot be read or decoded" },
    { "print-job", NULL, "Print the job, and do not run it" },
    FORCE_FLAG,
    WORKERS_FLAG,
    { "json", NULL, "Print the report as one JSON object" },
    { 0 },
};

const command convert_command = {
    .name = "convert",
    .operands = { { "SRC", "a dataset's path" }, { "DST", "a destination", .repeats = true } },
    .summary = "Pack a dataset into TFRecord files, or unpack them into an image folder",
    .details = "SRC is " DATASET_KINDS ".\nDST is the start of the shards' names, or the folder.\n"
               "After an interruption, run it again: finished files are kept.",
    .example = "photos out/train --resize 256 --shards 16",
    .flags = flags,
    .run = convert,
};
