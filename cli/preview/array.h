/* One sample's part of a column, read as doubles whatever its type. */
#pragma once

#include "cli/cli.h"

enum {
    MOST_DIMENSIONS = 10
};

typedef struct array {
    const char *name;
    const char *data;
    DLDataType type;
    bool is_text;
    int rank;
    int64_t shape[MOST_DIMENSIONS];
} array;

/* Sample `index` of a column whose first `batch_rank` dimensions count samples, or of a ragged one. */
array array_of_sample(const fl_batch *batch, const char *name, int batch_rank, int64_t index);

int64_t samples_in(const fl_batch *batch, const char *name, int batch_rank);
int64_t array_size(const array *values);
double array_at(const array *values, int64_t index);
bool array_is_whole(const array *values);
