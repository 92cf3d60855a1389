/* Finding the records of one chunk by their framing. */
#pragma once

#include "readers/records/container.h"

typedef struct fl_boundaries {
    uint32_t count;
    uint32_t *starts; /* Of each record, and the end of the last. It has room for fl_most_records() + 1. */
    uint32_t refused_size; /* Of the record that it stopped at. */
    bool is_last;          /* Of its file. */
    fl_phrase fault;       /* Why no more records follow, unless the window is broken; or empty. */
} fl_boundaries;

static inline uint32_t fl_most_records(const fl_container *container)
{
    return (uint32_t)fl_divide_up(FL_CHUNK_BYTES, FL_MAX(container->shortest_record, 1));
}

/* Move the window past the records that start within FL_CHUNK_BYTES of it. */
fl_boundaries fl_find_boundaries(const fl_container *container, fl_window *window, uint32_t *starts);

/* Whether the content goes on for `size` bytes from the window's start. */
static inline bool fl_window_has(fl_window *window, uint32_t size)
{
    if (window->start + size > window->size)
        window->fill(window, window->start, window->start + size);
    return window->start + size <= window->size;
}

/* The loop of fl_find_boundaries(). */
static inline void fl_find_boundaries_with(uint32_t (*measure)(fl_window *, fl_phrase *),
                                           uint32_t shortest_record, fl_window *window, fl_boundaries *found)
{
    uint32_t end = 0, *next = found->starts;
    for (; end < FL_CHUNK_BYTES && fl_window_has(window, 1); window->is_first = false) {
        uint32_t size = measure(window, &found->fault);
        if (size < shortest_record || size > FL_LONGEST_RECORD || !fl_window_has(window, size) ||
            window->is_broken) {
            found->refused_size = size;
            break;
        }
        *next++ = end;
        end += size;
        window->start += size;
    }
    *next = end;
    found->count = (uint32_t)(next - found->starts);
}
