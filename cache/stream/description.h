/* What a trainer knows of a stream before its first batch, and the same as bytes. */
#pragma once

#include "model/sequential.h"
#include "model/source.h"

typedef struct fl_stream_description {
    fl_schema schema;
    const char *const *classes; /* A class's name may be NULL. */
    int class_count;
    int64_t batches_per_epoch; /* -1 if the producer cannot tell. */
    fl_batched batched;
    fl_hash job; /* The producer's, as in a saved state. */
} fl_stream_description;

/* Returns the size, a multiple of FL_ALIGNMENT. With no `bytes` it only counts. */
size_t fl_description_encode(const fl_stream_description *description, unsigned char *bytes);

/* The description lives in `arena`, and borrows nothing from `bytes`. */
FL_NODISCARD fl_status fl_description_decode(const unsigned char *bytes, size_t size, fl_arena *arena,
                                             fl_stream_description *out, fl_error *err);
