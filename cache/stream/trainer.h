/* A trainer's end of a stream. Use it from one thread at a time. */
#pragma once

#include <pthread.h>

#include "cache/stream/description.h"
#include "cache/stream/handle.h"
#include "model/environment.h"

typedef struct fl_trainer {
    fl_stream_handle stream;
    fl_environment *environment;
    fl_stream_description description;
    fl_seat *seat; /* NULL while it has only looked at the description. */
    uint64_t read;
    pthread_t heart;
    fl_bell leaving;
    atomic_bool is_leaving;
    bool is_beating;
} fl_trainer;

/*
 * Find a stream, waiting up to `seconds` for a producer to take its name, and read its description. This
 * takes no seat. The trainer lives in the environment's arena, and leaves when that is freed.
 */
FL_NODISCARD fl_status fl_trainer_open(const char *name, double seconds, fl_environment *environment,
                                       fl_trainer **out, fl_error *err);

/*
 * Wait for the next record; the first call takes a seat. For a batch, `columns` then point into the ring, and
 * for the producer's failure, `err` has its message. A failure of this call is the stream's own, and final.
 */
FL_NODISCARD fl_status fl_trainer_borrow(fl_trainer *self, fl_stream_record *record, fl_tensor *columns,
                                         fl_error *err);

/* Let the producer reuse the record. On failure, what was read from it may have been overwritten. */
FL_NODISCARD fl_status fl_trainer_return(fl_trainer *self, fl_error *err);
