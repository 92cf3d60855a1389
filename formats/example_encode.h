/* Values to a tf.train.Example, or with feature lists to a SequenceExample. */
#pragma once

#include "formats/example.h"

typedef struct fl_new_feature {
    const char *name;
    fl_list_kind kind;
    const void *values; /* int64_t, float, or strings of `width` bytes. */
    size_t count, width;
    bool is_padded;         /* The strings' trailing zeros are left out. */
    const int64_t *offsets; /* Optional: string i is then from offsets[i] to offsets[i + 1], in widths. */
    struct fl_new_feature *steps; /* If set, it is a feature list of `count` of these. */
    size_t values_size;           /* Set by fl_example_measure(). */
} fl_new_feature;

size_t fl_example_measure(fl_new_feature *features, int count);

/* The features have been measured, and `out` has that many bytes. */
void fl_example_encode(const fl_new_feature *features, int count, uint8_t *out);
