/* Finding the records of one chunk by their framing. */
#pragma once

#include "readers/records/container.h"

typedef struct fl_split {
    uint32_t count;
    uint32_t *starts; /* Of each record, and the end of the last. It has room for fl_most_records() + 1. */
    bool is_last;     /* Of its file. */
    fl_phrase fault;  /* Why no more records follow; empty if nothing is wrong, or if the window is broken. */
} fl_split;

static inline uint32_t fl_most_records(const fl_container *container)
{
    return (uint32_t)fl_divide_up(FL_CHUNK_BYTES, FL_MAX(container->shortest_record, 1));
}

/* Move the window past the records that start within FL_CHUNK_BYTES of it. */
fl_split fl_split_chunk(const fl_container *container, fl_window *window, uint32_t *starts);
