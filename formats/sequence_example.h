/* The feature lists of a tf.train.SequenceExample: a map from names to steps, each of which is a Feature. */
#pragma once

#include "formats/example.h"

/* In front of a column's name, when the context has a feature of the same name as its feature list. */
#define FL_FEATURE_LIST_PREFIX "feature_lists/"

/* The column's name without that. */
const char *fl_feature_list_name(const char *column);

/* As fl_example_next(), for the feature lists. */
bool fl_feature_lists_next(fl_example *example, fl_feature *feature);

typedef struct fl_steps {
    fl_span fields; /* Those that it was read from. */
    fl_list joined; /* The values of all steps. */
    size_t count;
    size_t fewest, most; /* Values in one step. */
    int64_t *offsets;    /* Step i has values offsets[i] to offsets[i + 1]. */
} fl_steps;

/*
 * `fields` are a feature list's. FL_OK, FL_ERR_DATA if it is malformed or its steps hold values of different
 * kinds, or FL_ERR_NO_MEMORY. The values and offsets are in `scratch`.
 */
FL_NODISCARD fl_status fl_steps_read(fl_span fields, fl_arena *scratch, fl_steps *steps);

/* Bring all of the steps just read to `most` values. `filling` is one packed value of their kind. */
FL_NODISCARD fl_status fl_steps_pad(fl_span filling, fl_arena *scratch, fl_steps *steps);
