#include "writers/buffer.h"

#include <stdlib.h>
#include <string.h>

uint8_t *fl_buffer_extend(fl_buffer *buffer, size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + buffer->size / 2 + size + 1;
        uint8_t *bytes = realloc(buffer->bytes, capacity);
        if (!bytes)
            return NULL;
        *buffer = (fl_buffer){ bytes, buffer->size, capacity };
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

bool fl_buffer_append(fl_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *end = fl_buffer_extend(buffer, size);
    if (end && size > 0)
        memcpy(end, bytes, size);
    return end != NULL;
}
