/* Values to a tf.train.Example. */
#pragma once

#include "formats/example.h"

typedef struct fl_new_feature {
    const char *name;
    fl_list_kind kind;
    const void *values; /* int64_t, float, or strings of `width` bytes. */
    size_t count, width;
    bool is_padded;     /* The strings' trailing zeros are left out. */
    size_t values_size; /* Set by fl_example_measure(). */
} fl_new_feature;

size_t fl_example_measure(fl_new_feature *features, int count);

/* The features have been measured, and `out` has that many bytes. */
void fl_example_encode(const fl_new_feature *features, int count, uint8_t *out);
