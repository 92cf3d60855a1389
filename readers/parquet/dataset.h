/* The footers of all a source's files, as far as they concern its columns. */
#pragma once

#include "readers/parquet/strip.h"
#include "readers/records/index.h"
#include "readers/table/columns.h"

/* A worker holds a page of so many leaves at once. Those of a wider table need room in the chunk cache. */
#define FL_PARQUET_HELD_LEAVES 32

typedef struct fl_parquet_dataset {
    fl_record_index *index;
    fl_table table; /* Its columns' leaves are numbered as in `leaves`, and as each group's strips are. */
    int leaf_count;
    fl_parquet_leaf *leaves; /* Those that are used, as the first sound file has them. */
    fl_parquet_file *files;
    bool has_cheap_rows, has_outlines, has_found_pages; /* See readers/parquet/blocks.h. */
    pthread_mutex_t locks[FL_PARQUET_LOCKS];
} fl_parquet_dataset;

/* Call it before the index is made, so that the dataset outlasts the index's cache. */
FL_NODISCARD fl_status fl_parquet_dataset_create(fl_arena *arena, fl_parquet_dataset **dataset,
                                                 fl_error *err);

/* Choose the columns, and read every footer. One that is damaged is no failure, unless all are. */
FL_NODISCARD fl_status fl_parquet_dataset_open(fl_parquet_dataset *dataset, fl_record_index *index,
                                               fl_texts columns, fl_error *err);

static inline fl_parquet_strip *fl_parquet_group(const fl_parquet_dataset *dataset,
                                                 const fl_parquet_file *file, int64_t number)
{
    return file->strips + number * dataset->leaf_count;
}
