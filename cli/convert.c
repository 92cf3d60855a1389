/* `feedline convert` */

#include "cli/convert/conversion.h"
#include "cli/run/runner.h"
#include "cli/yaml.h"

static fl_status print_job(const options *given, FILE *out, fl_error *err)
{
    conversion self;
    fl_value *job;
    fl_status status = check_conversion(given, &self, err);
    if (status == FL_OK)
        status = make_conversion_job(&self, &job, err);
    if (status == FL_OK)
        print_yaml(out, job);
    return status;
}

/* From its text, so that what runs is just what --print-job shows. */
static fl_status open_conversion(const options *given, fl_job **job, fl_error *err)
{
    char *text;
    size_t size;
    FILE *out = checked(open_memstream(&text, &size));
    fl_status status = print_job(given, out, err);
    if (ferror(out) | fclose(out))
        status = fl_fail_memory(err);
    if (status == FL_OK)
        status = fl_job_parse(text, job, err);
    free(text);
    if (status == FL_OK)
        status = adjust_job(given, *job, err);
    return status == FL_OK ? adjust_output(given, *job, err) : status;
}

static int convert(const options *given)
{
    fl_error err;
    if (has_flag(given, "print-job"))
        return report_status(print_job(given, stdout, &err), &err);
    return run_and_report(given, open_conversion, 1);
}

static const char *const kinds[] = {
#define FORMAT(name, ...) name,
#include "cli/convert/formats.def"
#undef FORMAT
    "image_folder", NULL
};

static const flag flags[] = {
    { "resize", "N", "Scale each image's shorter side to N, and encode it as a JPEG", 1, 65500 },
    { "quality", "Q", "Encode each image as a JPEG of this quality (with --resize: 90)", 1, 100 },
    { "rgb", NULL, "With those, accept the loss of transparency, 16 bits and animation" },
    { "shards", "N", "Files of records to write (default: one for every 1,024 rows; MindRecord, one)", 1,
      MOST_SHARDS },
    { "compression", "KIND", "Of those files: gzip, or for TFRecord also zlib",
      .choices = (const char *const[]){ "none", "gzip", "zlib", NULL } },
    { "to", "KIND", "What to write: image_folder, or a format of records such as tfrecord",
      .choices = kinds },
    { "usage", "PART", "Of MNIST or CIFAR: train, test or all",
      .choices = (const char *const[]){ "train", "test", "all", NULL } },
    { "shuffle", NULL, "Mix the rows, so that each shard holds many classes" },
    { "skip-bad", NULL, "Report and leave out the rows that cannot be read or decoded" },
    { "print-job", NULL, "Print the job, and do not run it" },
    { FORCE_FLAG },
    { WORKERS_FLAG },
    { JSON_FLAG },
    { 0 },
};

const command convert_command = {
    .name = "convert",
    .operands = { { "SRC", "a dataset's path" }, { "DST", "a destination", .repeats = true } },
    .summary = "Pack a dataset into files of records, or unpack them into an image folder",
    .details = "SRC is " DATASET_KINDS ".\nDST is the start of the shards' names, or the folder.\n"
               "After an interruption, run it again: finished files are kept.",
    .example = "photos out/train --resize 256 --shards 16",
    .flags = flags,
    .run = convert,
};
