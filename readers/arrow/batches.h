/* The record batches that a program has handed over, which a snapshot holds. */
#pragma once

#include "formats/huggingface.h"
#include "model/environment.h"
#include "readers/arrow/routes.h"

typedef struct fl_arrow_batch {
    struct ArrowArray array;
    int64_t first_row;
} fl_arrow_batch;

typedef struct fl_arrow_batches {
    struct ArrowSchema schema;
    fl_arrow_leaves leaves; /* Each route suits every batch. */
    const fl_json *features;
    int64_t count;
    fl_arrow_batch *batches; /* None is empty. */
    int64_t rows;            /* Those that are read. */
    const int64_t *picks;    /* Which those are; NULL for all. */
    fl_hash of_picks;
    atomic_uint *nulls; /* For each leaf, so that later plans need not look again. 0 until one has. */
} fl_arrow_batches;

/* Those of the source that is being opened. */
FL_NODISCARD fl_status fl_arrow_batches_of(fl_environment *environment, const fl_arrow_batches **out,
                                           fl_error *err);

/* The batch of a row that is read, with `row` made its number there. */
const struct ArrowArray *fl_arrow_locate(const fl_arrow_batches *all, int64_t *row);
