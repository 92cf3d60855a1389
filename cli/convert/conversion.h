/* What `feedline convert` is to do. checks.c works that out, and job.c writes the job for it. */
#pragma once

#include "cli/dataset/open.h"

enum {
    MOST_SHARDS = 99999
};

/* An output of shards. Its names for the columns apply to sources that have no records; NULL keeps a name. */
typedef struct shard_format {
    const char *name;
    const char *extension; /* A destination that ends so chooses it. */
    const char *image, *label, *class_name, *file_name;
    const char *size; /* A YAML list of the columns for the image's height and width, if it gets them. */
    bool is_one_file; /* Unless the user asks for more. Its name is the output's path, extension and all. */
} shard_format;

typedef struct conversion {
    const options *given;
    options source; /* The same without the last operand, which is the destination. */
    const char *destination;
    dataset data;
    const summary
        *features;        /* Of all records, or of another source's first rows. Empty for an image folder. */
    const feature *image; /* NULL for an image folder too. */
    const shard_format *to; /* NULL for an image folder. */
    bool from_folder, from_tfrecord, encodes_jpeg;
} conversion;

/* Reads the dataset, and refuses a conversion that would lose something. */
fl_status check_conversion(const options *given, conversion *self, fl_error *err);

/* The job is for print_yaml(). */
fl_status make_conversion_job(conversion *self, fl_value **job, fl_error *err);

/* Whether the feature is outdated once the image has been encoded anew. */
static inline bool describes_the_file(const char *name)
{
    return is_like(name, "image/@(height|width|format|channels|colorspace|key/sha256)");
}

/* What the output `tfrecord` adds to a row, and its schema folds back into a column. */
static inline bool is_own_feature(const char *name)
{
    return strstr(name, "/feedline_") != NULL;
}

/* A job can hold no other text. */
static inline bool is_utf8(const char *text)
{
    while (*text && fl_utf8_length(text, SIZE_MAX) > 0)
        text += fl_utf8_length(text, SIZE_MAX);
    return !*text;
}
