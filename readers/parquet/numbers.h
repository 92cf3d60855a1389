/* Columns of numbers, copied from their pages into a batch many rows at a time. */
#pragma once

#include "readers/parquet/worker.h"

/* As a source's get_many(), if no column is a list or a string. */
int64_t fl_parquet_fill_many(fl_parquet_worker *worker, const fl_many *rows);
