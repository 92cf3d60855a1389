/* The fields of a MindRecord file. */
#pragma once

#include "base/value.h"
#include "model/tensor.h"

/* Each row is stored in two parts, in different pages. */
typedef enum fl_mind_part {
    FL_MIND_RAW,  /* Single numbers and text, as a MessagePack map. */
    FL_MIND_BLOB, /* Arrays and bytes. */
    FL_MIND_PARTS
} fl_mind_part;

typedef struct fl_mind_field {
    const char *name;
    fl_type type; /* `bytes` is uint8[-1]. */
    fl_mind_part part;
    bool is_indexed;
} fl_mind_field;

typedef struct fl_mind_schema {
    const char *description;
    int count, blob_count;
    fl_mind_field *fields; /* Sorted by name. */
    int *blobs;            /* The numbers of the blob's fields, in the order that it holds them. */
} fl_mind_schema;

/*
 * From {NAME: {type, shape}}, and the list of blob fields if there is one. Names are borrowed. A fault is
 * FL_ERR_DATA.
 */
FL_NODISCARD fl_status fl_mind_schema_read(const fl_value *fields, const fl_value *blob_names,
                                           fl_arena *arena, fl_mind_schema *out, fl_error *err);

/* The same map again. */
void fl_mind_schema_write(const fl_mind_schema *schema, fl_arena *arena, fl_value *parent, const char *key);

/* One entry of such a map. */
void fl_mind_field_write(const char *name, const fl_type *type, fl_arena *arena, fl_value *fields);

/* The number of a field, or -1. */
int fl_mind_schema_find(const fl_mind_schema *schema, const char *name);

/* As the file states it: "bytes", "int32[-1, 4]". */
fl_phrase fl_mind_type_text(const fl_type *type);

/* The shape that `count` values take in a field. False if they do not fit. */
bool fl_mind_fit(const fl_mind_field *field, size_t count, fl_type *out);
