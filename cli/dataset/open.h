/* From the PATH on a command line to a dataset. */
#pragma once

#include "cli/dataset/summary.h"

#define PATH_OPERAND "PATH", "a dataset's path", .repeats = true
#define DATASET_KINDS                                                                                        \
    "an image folder; files of records, such as TFRecord, their folder or a pattern;\na CSV or TSV list; "   \
    ".npy files, MNIST or CIFAR; a COCO or VOC dataset"
#define PATH_DETAILS "PATH is " DATASET_KINDS
#define PATH_OR_JOB_DETAILS PATH_DETAILS "; or a job file, for its source."

/* Only the source, with no row read. */
fl_status dataset_detect(const options *given, fl_splits splits, dataset *data, fl_error *err);

/* Read the first rows, and choose the columns by them. */
fl_status dataset_choose_columns(dataset *data, fl_error *err);

/* Both. */
fl_status dataset_open(const options *given, fl_splits splits, dataset *data, fl_error *err);
