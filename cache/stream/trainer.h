/* A trainer's end of a stream. Use it from one thread at a time. */
#pragma once

#include "cache/stream/description.h"
#include "cache/stream/link.h"
#include "core/context.h"
#include "core/environment.h"

typedef struct fl_trainer {
    fl_stream_link link;
    fl_environment *environment;
    fl_stream_description description;
    fl_seat *seat; /* NULL while it has only looked at the description. */
    uint64_t read;
} fl_trainer;

/*
 * Find a stream, waiting up to `seconds` for a producer to take its name, and read its description. This
 * takes no seat. The trainer lives in the environment's arena, and leaves when that is freed.
 */
FL_NODISCARD fl_status fl_trainer_open(const char *name, double seconds, fl_environment *environment,
                                       fl_trainer **out, fl_error *err);

/* Become one of the trainers that the producer waits for. */
FL_NODISCARD fl_status fl_trainer_sit(fl_trainer *self, fl_error *err);

/*
 * Wait for the next record, and give what the producer's iterator gave: FL_OK, FL_END or its failure.
 * A batch is copied into `row`, whose columns are ready for fl_output(); with no `row` it is passed over.
 * `consumed` is false if the failure is the stream's own, and so is final.
 */
FL_NODISCARD fl_status fl_trainer_read(fl_trainer *self, fl_context *context, fl_row *row, bool *consumed);
