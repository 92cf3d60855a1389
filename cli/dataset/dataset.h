/* The dataset that a PATH on the command line names: its source, and which columns are images and labels. */
#pragma once

#include "cli/cli.h"

typedef struct dataset {
    const options *given;
    const fl_value *detected; /* From fl_detect_source(). */
    const char *kind;         /* The source's name. */
    fl_value *parameters;     /* The source's. */
    bool is_job;

    /* What the first rows tell. */
    const struct summary *first; /* Empty for an image folder. */
    bool is_raw;                 /* Records are read unparsed, so that no schema hides a feature. */
    bool has_examples;           /* They are tf.train.Examples. */
    fl_value *images;            /* The columns that must hold image files. */
    const char *image_column, *label_column; /* The main ones, or NULL. */
} dataset;

static inline bool dataset_is(const dataset *data, const char *kind)
{
    return strcmp(data->kind, kind) == 0;
}

/* Whether its source gives boxes or masks that follow the image by themselves. */
static inline bool has_scenes(const dataset *data)
{
    return dataset_is(data, "coco") || dataset_is(data, "voc");
}

/* Whether it is files of records, in any format. Their sources take a list as `columns`. */
static inline bool has_records(const dataset *data)
{
    return int_field(data->detected, "files") > 0 || bool_field(data->detected, "has_records");
}

/* Give `job` the dataset's source, and return that source's parameters for more to be added. */
static inline fl_value *add_source(fl_value *job, const dataset *data)
{
    return add_copy(add_map(job, "source"), data->kind, data->parameters);
}
