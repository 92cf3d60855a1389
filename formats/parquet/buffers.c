#include "formats/parquet/buffers.h"

#include <stdlib.h>

#include "base/numbers.h"

enum {
    /* For what describes a page that is kept, and so that pages of nearly one size fit each other's memory.
     */
    SPARE = 256,
    GRAIN = 1024
};

uint8_t *fl_parquet_buffer(fl_parquet_buffers *buffers, fl_parquet_step step, size_t size)
{
    if (size + FL_PARQUET_SLACK > buffers->capacities[step]) {
        size = fl_round_up(size + SPARE, GRAIN);
        free(buffers->memory[step]);
        buffers->capacities[step] = (buffers->memory[step] = malloc(size)) ? size : 0;
    }
    return buffers->memory[step];
}

void fl_parquet_buffers_free(fl_parquet_buffers *buffers, size_t kept)
{
    for (int step = 0; step < FL_PARQUET_STEPS; step++) {
        if (buffers->capacities[step] > kept) {
            free(buffers->memory[step]);
            buffers->memory[step] = NULL;
            buffers->capacities[step] = 0;
        }
    }
}
