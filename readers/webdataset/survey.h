/* The leading samples, which tell the fields and their types. */
#pragma once

#include "readers/records/index.h"
#include "readers/webdataset/values.h"

typedef struct fl_surveyed_sample {
    fl_open_sample open;
    const fl_record_file *file;
} fl_surveyed_sample;

typedef struct fl_sample_survey {
    fl_arena arena; /* Holds all the rest. */
    size_t count;
    fl_surveyed_sample *samples; /* Those that could be read. */
    int field_count;
    const char **fields; /* Images first, and otherwise by name. */
} fl_sample_survey;

/* It fails if no sample can be read. Free the arena either way. */
FL_NODISCARD fl_status fl_sample_survey_take(fl_record_index *index, fl_sample_survey *out, fl_error *err);

/* The keys that a JSON field has had, with dots for nested ones, in the order that they came. */
FL_NODISCARD fl_status fl_sample_survey_keys(fl_sample_survey *survey, const char *field, fl_texts *out,
                                             fl_error *err);

/* What the samples say of one column. */
typedef struct fl_column_findings {
    size_t present;
    const fl_record_file *first_gap; /* Of the first sample that has no value for it. */
    bool has_images, has_integers;
    fl_json_survey values;
    fl_type array; /* Of the first, with its rank open if others differ. */
} fl_column_findings;

/* Values that cannot be read count as present, and are left for the job to meet. */
FL_NODISCARD fl_status fl_sample_survey_column(fl_sample_survey *survey, const fl_sample_column *column,
                                               fl_column_findings *out, fl_error *err);
