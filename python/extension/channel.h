/*
 * What a trainer and one worker process share: a socket to say when, and a memfd for the call's inputs and
 * then its outputs. They take turns, and whoever needs more memory grows it.
 */
#pragma once

#include "python/extension/native.h"

/* As in python/feedline/_workers/messages.py. */
typedef enum message_kind {
    MESSAGE_DONE, /* From the trainer: a call. */
    MESSAGE_FAILED,
    MESSAGE_ENDED,
    MESSAGE_EXITED,
    MESSAGE_OPENS
} message_kind;

typedef struct message {
    int32_t kind, number;
    int64_t size; /* Of what has been written to the memory. */
} message;

/* The memory holds this, and then packed columns. */
typedef struct call_header {
    int64_t epoch, index, rows; /* `rows` is 0 unless the inputs are a batch's rows. */
    uint64_t seed;
} call_header;

typedef struct packed_column {
    int32_t code, bits, ndim;
    int64_t size, shape[MOST_DIMENSIONS];
    char data[];
} packed_column;

typedef struct channel {
    int socket, memory;
    char *bytes;
    size_t capacity, used, next; /* Where writing and reading go on. */
} channel;

/* These three return NULL or false when memory runs out, or the other side is gone. */
void *channel_append(channel *self, size_t size);
bool channel_send(channel *self, message_kind kind, int32_t number);
bool channel_receive(channel *self, message *out);

bool channel_put(channel *self, int code, int bits, int ndim, const int64_t *shape, const void *data);

/* NULL after the last. */
const packed_column *channel_get(channel *self);

void channel_close(channel *self);
