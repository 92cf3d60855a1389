/* Learning from a dataset's first rows which columns are its images and its labels. */
#pragma once

#include "cli/dataset/census.h"

/* Find the dataset and probe it. Free both `data` and `first`, after a failure too. */
fl_status dataset_open(const options *given, part_wanted wanted, dataset *data, census *first, fl_error *err);
