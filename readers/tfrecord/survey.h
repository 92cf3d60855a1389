/* What the leading records say about the features. It depends on the data alone. */
#pragma once

#include "readers/records/index.h"
#include "readers/tfrecord/defaults.h"

typedef struct fl_string_facts {
    bool has_image_lists; /* Some record has several images in the feature, or any in the feature list. */
    /* The rest are only of a feature list's strings. */
    size_t count, not_text, shortest, longest;
    bool has_zeros;
} fl_string_facts;

typedef struct fl_feature_facts {
    const char *name;
    fl_list_kind kind; /* The first that came with values, or else the first that came at all. */
    bool is_seen, has_values;
    bool has_steps; /* It is a feature list of a SequenceExample. */
    bool is_ever_not_one_value;
    fl_string_facts strings;
} fl_feature_facts;

typedef struct fl_survey {
    int count;
    fl_feature_facts *features; /* Those asked for, in that order; or else all, as they were met. */
} fl_survey;

/* Whether a list of bytes starts with an image file, and has at least `least` of them. */
bool fl_list_holds_images(fl_span strings, int least);

/* For an error about a record that is not an Example. */
extern const char fl_not_an_example[];

/*
 * `wanted` has no name twice, and if it is empty, all features are wanted. With `needs_kinds` the survey goes
 * further while a kind is unknown, and fails if no Example, or no feature of a wanted name, turns up;
 * one in `defaults` need not. Bad records are passed over. The result lives in `arena`.
 */
FL_NODISCARD fl_status fl_survey_take(fl_record_index *index, fl_texts wanted, fl_nodes defaults,
                                      bool needs_kinds, fl_arena *arena, fl_survey *out, fl_error *err);
