/* Where a page is read, inflated and decoded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Bytes that follow what is read, inflated or decoded, so that whole words can be read. */
#define FL_PARQUET_SLACK 64

/* The steps that may leave a page's `bytes` as they are to stay. */
typedef enum fl_parquet_step {
    FL_PARQUET_READING,
    FL_PARQUET_INFLATING,
    FL_PARQUET_DECODING,
    FL_PARQUET_STEPS
} fl_parquet_step;

/* Memory from malloc() for each step, so that whichever has the bytes can be kept and need not be copied. */
typedef struct fl_parquet_buffers {
    uint8_t *memory[FL_PARQUET_STEPS];
    size_t capacities[FL_PARQUET_STEPS];
} fl_parquet_buffers;

/* With FL_PARQUET_SLACK after it. What the step's buffer held is lost. NULL when memory runs out. */
uint8_t *fl_parquet_buffer(fl_parquet_buffers *buffers, fl_parquet_step step, size_t size);

/* Those of more than `kept` bytes. */
void fl_parquet_buffers_free(fl_parquet_buffers *buffers, size_t kept);
