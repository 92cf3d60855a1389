#include "python/extension/channel.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAST_CAPACITY = 64 << 10
};

static size_t padded(size_t size)
{
    return (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
}

static bool reserve(channel *self, size_t size)
{
    if (size <= self->capacity)
        return true;
    struct stat file;
    if (fstat(self->memory, &file) != 0)
        return false;
    size_t capacity = (size_t)file.st_size;
    if (capacity < size) {
        capacity = 2 * size + LEAST_CAPACITY; /* Pages cost nothing until they are written. */
        if (ftruncate(self->memory, (off_t)capacity) != 0)
            return false;
    }
    void *bytes = self->bytes ? mremap(self->bytes, self->capacity, capacity, MREMAP_MAYMOVE)
                              : mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, self->memory, 0);
    if (bytes == MAP_FAILED)
        return false;
    self->bytes = bytes;
    self->capacity = capacity;
    return true;
}

void *channel_append(channel *self, size_t size)
{
    if (!reserve(self, self->used + padded(size) + 1))
        return NULL;
    self->used += padded(size);
    return self->bytes + self->used - padded(size);
}

bool channel_send(channel *self, message_kind kind, int32_t number)
{
    message sent = { (int32_t)kind, number, (int64_t)self->used };
    ssize_t count;
    while ((count = send(self->socket, &sent, sizeof sent, MSG_NOSIGNAL)) < 0 && errno == EINTR)
        continue;
    return count == sizeof sent;
}

bool channel_receive(channel *self, message *out)
{
    ssize_t count;
    while ((count = recv(self->socket, out, sizeof *out, MSG_WAITALL)) < 0 && errno == EINTR)
        continue;
    self->next = 0;
    self->used = count == sizeof *out ? (size_t)out->size : 0;
    return count == sizeof *out && reserve(self, self->used);
}

bool channel_put(channel *self, int code, int bits, int ndim, const int64_t *shape, const void *data)
{
    int64_t size = bits / 8;
    for (int axis = 0; axis < ndim; axis++)
        size *= shape[axis];
    packed_column *column = channel_append(self, sizeof *column + (size_t)size);
    if (!column)
        return false;
    *column = (packed_column){ code, bits, ndim, size };
    for (int axis = 0; axis < ndim && axis < MOST_DIMENSIONS; axis++) /* More are refused when it is read. */
        column->shape[axis] = shape[axis];
    if (size > 0)
        memcpy(column->data, data, (size_t)size);
    return true;
}

const packed_column *channel_get(channel *self)
{
    if (self->next >= self->used)
        return NULL;
    const packed_column *column = (const packed_column *)(self->bytes + self->next);
    self->next += padded(sizeof *column + (size_t)column->size);
    return column;
}

void channel_close(channel *self)
{
    if (self->bytes)
        munmap(self->bytes, self->capacity);
    if (self->socket >= 0) {
        close(self->socket);
        close(self->memory);
    }
    *self = (channel){ -1, -1 };
}
