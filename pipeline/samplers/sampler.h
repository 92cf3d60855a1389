/* What the orders that pick rows from the whole source share. */
#pragma once

#include "model/node.h"
#include "model/order.h"

/* The start of each one's state. */
typedef struct fl_sampler {
    const void *params;
    uint64_t key;
    int64_t rows;  /* To pick from. */
    int64_t count; /* Picked in each epoch. Starts as `rows`. */
} fl_sampler;

#define FL_PARAM_NUM_SAMPLES(type)                                                                           \
    FL_PARAM(INT, type, num_samples, .preset = "0", .max = 1e18,                                             \
             .help = "At most this many rows in an epoch; 0 for no limit.")

/* The members of an fl_order that are the same for all of them. */
#define FL_SAMPLER_ORDER .length = fl_sampler_length, .placement = FL_BEFORE_SHUFFLE, .counts_rows = true

/* Replace the parameters in `state` by `size` zeroed bytes that start with an fl_sampler. NULL on failure. */
void *fl_sampler_begin(const void **state, size_t size, fl_source *inner, fl_environment *environment,
                       fl_status *status, fl_error *err);

/* Set the count to `available`, or to `num_samples` if that is lower and not 0. */
void fl_sampler_limit(fl_sampler *sampler, int64_t available, int64_t num_samples);

FL_NODISCARD fl_status fl_sampler_check_indices(const fl_sampler *sampler, fl_ints indices, fl_error *err);

static inline uint64_t fl_sampler_epoch_key(const fl_sampler *sampler, fl_place position)
{
    return fl_key(sampler->key, (uint64_t)position.epoch);
}

/* Random numbers for one position. */
static inline fl_random fl_sampler_random(const fl_sampler *sampler, fl_place position)
{
    return (fl_random){ fl_key(fl_sampler_epoch_key(sampler, position), (uint64_t)position.index) };
}

int64_t fl_sampler_length(const void *state, int64_t rows);
