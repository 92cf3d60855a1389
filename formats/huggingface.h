/* What Hugging Face's `datasets` says of a table's columns, in Parquet's and Arrow's metadata. */
#pragma once

#include "formats/json.h"
#include "formats/leaf.h"

#define FL_HUGGINGFACE_KEY "huggingface"

/* Zeroed: nothing is said. */
typedef struct fl_hf_feature {
    bool is_image;
    const fl_json *classes;         /* A ClassLabel's names: a list of strings. */
    int depth;                      /* How many lists it lies in, */
    int64_t lengths[FL_MOST_LISTS]; /* and their lengths as in fl_leaf. */
} fl_hf_feature;

/* `features` lives wholly in the arena, and is NULL if the JSON has none. FL_ERR_DATA if it is no JSON. */
FL_NODISCARD fl_status fl_hf_features_parse(const char *json, size_t length, fl_arena *arena,
                                            const fl_json **features, fl_error *err);

/* By a leaf's name. The fields of an image have the image's feature. `features` may be NULL. */
fl_hf_feature fl_hf_feature_of(const fl_json *features, const char *name);
