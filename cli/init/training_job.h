/* A commented training job for a dataset. */
#pragma once

#include "cli/dataset/summary.h"

/* `sample` is of some of the rows, at least one, with moments. The job is for print_yaml(). */
fl_value *make_training_job(const summary *sample);
