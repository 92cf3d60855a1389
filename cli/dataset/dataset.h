/* What a PATH on the command line is, as the source of a job. */
#pragma once

#include "cli/cli.h"
#include "cli/dataset/splits.h"

#define PATH_OPERAND                                                                                         \
    {                                                                                                        \
        "PATH", "a dataset's path", .repeats = true                                                          \
    }
#define DATASET_KINDS                                                                                        \
    "an image folder; TFRecord files, their folder or a pattern; a CSV or TSV list;\n.npy files, MNIST or "  \
    "CIFAR"
#define PATH_DETAILS "PATH is " DATASET_KINDS
#define PATH_OR_JOB_DETAILS PATH_DETAILS "; or a job file, for its source."

/* What a command wants of a PATH that has both training and held-out rows. */
typedef enum part_wanted {
    EVERY_PART,
    TRAINING_PART,
    ONE_PART /* Files that it was not given by name are not mixed; folders are only noted in `mixed`. */
} part_wanted;

typedef struct dataset {
    const options *given;
    char *kind;           /* The source's name. */
    char *parameters;     /* The source's, as YAML without the braces. */
    record_files records; /* If they were named by PATH, and not by a job. */
    part_wanted wanted;
    mixture mixed; /* Not looked for if every part is wanted. */
    bool is_job;
    bool is_whole; /* PATH stands for all the shards, and is no choice among them. */

    /* What the first rows tell. */
    bool has_examples;
    bool uses_schema; /* Records are read as a job reads them, since only their schema tells pixels from
                         bytes. */
    char *images;     /* A YAML list of the columns that must hold image files, or NULL. */
    char *image_column, *label_column; /* The main ones, or NULL. */
} dataset;

/* Call dataset_free() after a failure too. */
fl_status dataset_find(const options *given, part_wanted wanted, dataset *out, fl_error *err);
void dataset_free(dataset *data);

/* Name the parts in `mixed`, as the reason to stop. */
fl_status fail_mixed(const dataset *data, fl_error *err);

bool dataset_is(const dataset *data, const char *kind);

/* Whether its source takes `usage`, for the training or the test rows. */
bool dataset_has_parts(const dataset *data);
