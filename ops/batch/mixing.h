/* What mix_up_batch and cut_mix_batch share. Their columns are the images and then the labels. */
#pragma once

#include "ops/checks.h"

/* Refuses what is not a batch of images with one-hot labels, and makes the labels float32. */
FL_NODISCARD fl_status fl_mixing_bind(fl_binding *binding, fl_error *err);

typedef struct fl_mixing {
    int64_t count;
    size_t image_length, label_length; /* Elements in one row. */
    uint64_t ring_key;
    const float *labels;
    float *mixed_labels;
} fl_mixing;

/* Check a batch, give both outputs their memory, and draw the partners. */
FL_NODISCARD fl_status fl_mixing_start(fl_mixing *mixing, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context);

typedef struct fl_pair {
    size_t own, partner;
} fl_pair;

/*
 * The rows stand in a random ring, and each is mixed with the next. So none is its own partner, and each
 * image is still in the CPU's cache when it is read for the second time.
 */
fl_pair fl_mixing_pair(const fl_mixing *mixing, int64_t number);

void fl_mix_labels(const fl_mixing *mixing, fl_pair pair, double own_share);

/* Elements of uint8, which are rounded, or of any float type. */
void fl_blend(void *out, const void *own, const void *partner, double own_share, fl_dtype dtype,
              size_t count);

/* A draw from Beta(alpha, alpha). */
double fl_random_beta(fl_random *random, double alpha);

#define FL_PARAM_ALPHA(type)                                                                                 \
    FL_PARAM(FLOAT, type, alpha, .preset = "1", .min = 1e-6, .max = 1e6,                                     \
             .help = "An image's own share is drawn from Beta(alpha, alpha). Smaller values mix less.")
