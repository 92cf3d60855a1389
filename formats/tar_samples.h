/*
 * WebDataset's use of tar. In a member's name, what comes before the first dot of the last part is its key,
 * and the rest its field. A sample is a run of adjacent members with one key.
 */
#pragma once

#include "base/arena.h"
#include "formats/tar.h"

/* The length of the key, so that the field is `name + length + 1`. 0 if the name belongs to no sample. */
size_t fl_sample_key_length(const char *name, size_t length);

/* As fl_tar_next(), for the next file that belongs to a sample. `links`, if given, counts those passed over.
 */
fl_tar_step fl_sample_next_member(fl_tar_input input, uint64_t offset, fl_tar_member *member,
                                  size_t *key_length, int64_t *links, fl_phrase *fault);

/* What readers call a sample's key, and its archive. */
#define FL_KEY_COLUMN "__key__"
#define FL_URL_COLUMN "__url__"

#define FL_SAMPLE_MOST_MEMBERS 1024
#define FL_KEY_ADVICE "a key ends at the first dot of a file's name"

typedef struct fl_sample_extent {
    uint64_t end;       /* Of its last member; 0 if there is no sample. */
    fl_tar_step after;  /* What follows it, or comes in its place. */
    uint64_t next_data; /* If that is a member. */
} fl_sample_extent;

/* The first sample from `offset` on. */
fl_sample_extent fl_sample_measure(fl_tar_input input, uint64_t offset, fl_phrase *fault);

typedef struct fl_sample_field {
    const char *name; /* In lower case. */
    fl_span bytes;
} fl_sample_field;

typedef struct fl_sample {
    const char *key;
    int count;
    fl_sample_field *fields;
} fl_sample;

/* Of bytes that should hold one sample. The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_sample_split(fl_span record, fl_arena *arena, fl_sample *out, fl_error *err);

/* NULL if it has none. */
const fl_sample_field *fl_sample_find(const fl_sample *sample, const char *field);

/* What a field's extensions say of its bytes. */
typedef enum fl_field_content {
    FL_FIELD_BYTES,
    FL_FIELD_INTEGER,
    FL_FIELD_TEXT,
    FL_FIELD_JSON,
    FL_FIELD_NPY
} fl_field_content;

typedef struct fl_field_form {
    fl_field_content content;
    bool is_gzip;
} fl_field_form;

/* `field` is in lower case. */
fl_field_form fl_field_form_of(const char *field);

/* Whether the whole field is an image's extension, as "jpg" is and "mask.png" is not. */
bool fl_field_is_the_image(const char *field);

/* As readers compare fields. Not tolower(), which follows the host program's locale. */
void fl_field_lower(char *field);
