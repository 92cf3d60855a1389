/*
 * Memory for ranges, which is used again at any size, since faulting in a page costs more than receiving into
 * it. Huge pages were slower still in a virtual machine. The caller holds a lock.
 */
#pragma once

#include <stddef.h>

#define FL_LARGEST_BUFFER ((size_t)4 << 20)

/* Start with { 0 }. */
typedef struct fl_buffers {
    struct fl_expanse *first;
} fl_buffers;

/* NULL when memory runs out. */
char *fl_buffer_take(fl_buffers *buffers, size_t size);

/* Fault in any new pages with one call. It needs no lock. */
void fl_buffer_touch(char *bytes, size_t size);

/* With the size that it was taken for. Accepts NULL. */
void fl_buffer_release(fl_buffers *buffers, char *bytes, size_t size);

/* Give back the memory that no buffer uses. */
void fl_buffers_shrink(fl_buffers *buffers);
