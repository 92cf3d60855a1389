/* Bytes on their way to a draft. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed buffer is empty; release `bytes` with free(). */
typedef struct fl_buffer {
    uint8_t *bytes;
    size_t size, capacity;
} fl_buffer;

/* Make it longer, and give the new part. NULL when memory runs out. */
uint8_t *fl_buffer_extend(fl_buffer *buffer, size_t size);

/* False when memory runs out. */
bool fl_buffer_append(fl_buffer *buffer, const void *bytes, size_t size);
