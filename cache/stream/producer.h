/* The producer's end of a stream. Use it from one thread at a time. */
#pragma once

#include "cache/stream/description.h"
#include "cache/stream/seats.h"

typedef struct fl_producer {
    fl_stream_handle stream;
    fl_seat_watch watch;
    fl_schema schema;
    uint64_t capacity;    /* Of the ring. */
    uint64_t head;        /* Where the newest record ends. */
    uint64_t planned_for; /* Records up to this size are no reason to ask for a larger ring. */
    uint64_t awaited;     /* The oldest unread record, which `watch.waited` is about. */
} fl_producer;

/*
 * Take the name, starting the server if none runs. Trainers can then find the stream, and wait for its
 * description. Whatever the result, close the producer.
 */
FL_NODISCARD fl_status fl_producer_open(fl_producer *self, const char *name, int trainers, int64_t patience,
                                        fl_environment *environment, fl_error *err);

/* Let trainers attach. From now on the producer borrows the description's columns, and this environment. */
FL_NODISCARD fl_status fl_producer_describe(fl_producer *self, const fl_stream_description *description,
                                            fl_environment *environment, fl_error *err);

/* What a trainer's iterator is to give. */
typedef struct fl_stream_item {
    fl_status status;
    const fl_row *row;   /* With FL_OK. */
    const char *message; /* With a failure. */
    int64_t bad_rows;
} fl_stream_item;

/*
 * Put an item in the ring. The first one waits for the trainers to attach, and later ones for room; after
 * `nanoseconds` or one tick it gives FL_TIMEOUT, and the same item must be offered again. With no trainer
 * left it gives FL_ERR_CANCELLED if any of them left of its own accord, and otherwise FL_ERR_CACHE.
 */
FL_NODISCARD fl_status fl_producer_offer(fl_producer *self, const fl_stream_item *item, int64_t nanoseconds,
                                         fl_error *err);

/* A trainer that reads past the last record gets this as its error. Only the first call counts. */
void fl_producer_finish(fl_producer *self, const char *format, ...) FL_PRINTF(2);

void fl_producer_close(fl_producer *self);
