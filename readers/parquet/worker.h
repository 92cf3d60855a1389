/* One worker's way to the rows of a dataset. */
#pragma once

#include "readers/parquet/cursor.h"
#include "readers/parquet/dataset.h"

typedef struct fl_parquet_worker {
    const fl_parquet_dataset *dataset;
    fl_parquet_reader reader;
    fl_parquet_pins pins[FL_PARQUET_HELD_LEAVES];
    fl_parquet_cursor cursors[]; /* For each leaf. */
} fl_parquet_worker;

/* A row's group, and its number there. `strips` is NULL for the row that stands for a damaged file. */
typedef struct fl_parquet_place {
    const fl_chunk *block;
    fl_parquet_strip *strips;
    uint32_t row;
} fl_parquet_place;

/* Of a row that has been reached. */
fl_parquet_place fl_parquet_place_of(const fl_parquet_dataset *dataset, int64_t row);

/* NULL when memory runs out. */
fl_parquet_worker *fl_parquet_worker_of(const fl_parquet_dataset *dataset, fl_context *context);

/* Fill the wanted columns of a row that has been begun. */
FL_NODISCARD fl_status fl_parquet_fill_row(fl_parquet_worker *worker, const fl_request *request,
                                           fl_context *context, fl_row *row);
