/* A small Arrow table, which only a program can give to a job. */
#pragma once

#include "feedline/feedline.h"

/* It has lists of numbers, `x`, and text with a null, `name`, in two batches. Five of its rows are picked. */
fl_status add_table(fl_job *job, fl_error *err);
