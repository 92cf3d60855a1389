/* From a sample's fields to one column's value. */
#pragma once

#include "formats/npy.h"
#include "formats/tar_samples.h"
#include "readers/json_columns.h"

/* One place where a column's value may be. */
typedef struct fl_field_choice {
    const char *field;
    const char *keys; /* Within a JSON field; NULL for all of it. */
    fl_field_form form;
} fl_field_choice;

typedef enum fl_sample_reading {
    FL_READ_BYTES,
    FL_READ_VALUE, /* A number, text, or what JSON holds. */
    FL_READ_ARRAY,
    FL_READ_KEY,
    FL_READ_URL
} fl_sample_reading;

typedef struct fl_sample_column {
    const char *name, *from;
    int count;
    fl_field_choice *choices; /* The first that a sample has is taken. */
    fl_sample_reading reading;
    fl_dtype stated; /* By the job, or FL_ANY_DTYPE. */
    fl_type type;
    bool may_be_absent;
    fl_tensor absent; /* What it holds then. */
    int validity;     /* A slot, or -1. */
} fl_sample_column;

/* A sample whose JSON is parsed once for all its columns. Start with { SAMPLE }. */
typedef struct fl_open_sample {
    fl_sample sample;
    const fl_sample_field *parsed;
    const fl_json *root;
} fl_open_sample;

/* A column's part of a sample. */
typedef struct fl_found_value {
    const fl_field_choice *choice; /* NULL if the sample has none. JSON's null counts as none. */
    fl_span bytes;
    fl_json value;      /* With FL_READ_VALUE. */
    fl_npy_array array; /* With FL_READ_ARRAY. Its values are all there. */
} fl_found_value;

/* The messages of FL_ERR_DATA name the field, and not the sample. */
FL_NODISCARD fl_status fl_sample_value(fl_open_sample *sample, const fl_sample_column *column,
                                       fl_arena *scratch, fl_found_value *out, fl_error *err);

/* Bytes that `last` as long as the scratch are not copied. */
FL_NODISCARD fl_status fl_found_to_tensor(const fl_found_value *found, const fl_sample_column *column,
                                          bool last, fl_context *context, fl_tensor *out);

/* A whole field's text, with any white space around it, as a number if it is one and otherwise as a string.
 */
FL_NODISCARD fl_status fl_number_or_text(fl_span text, fl_arena *scratch, fl_json *out, fl_error *err);
