/* What the output `tfrecord` wrote beside the files: their schema, class names and varying shapes. */
#pragma once

#include "model/context.h"
#include "model/group.h"
#include "readers/records/listing.h"
#include "readers/records/reader.h"

/* A column that is stored flat, since more than one of its sizes varies. */
typedef struct fl_shaped_column {
    int slot;
    const char *feature; /* Holds the shape of a row that does not have the usual one. */
    const fl_type *declared;
    fl_type usual;
    fl_group group;
} fl_shaped_column;

typedef struct fl_shaped_columns {
    int count;
    fl_shaped_column *columns;
} fl_shaped_columns;

/* The path of a companion that all the files have, or have equal copies of; otherwise NULL. */
FL_NODISCARD fl_status fl_companion_of(const fl_record_files *files, const char *suffix, fl_arena *arena,
                                       const char **out, fl_error *err);

/* Give the columns that the file at `path` lists their true types, in a copy of the schema's array. */
FL_NODISCARD fl_status fl_shaped_columns_load(const char *path, fl_arena *arena, fl_schema *schema,
                                              fl_shaped_columns *out, fl_error *err);

/* Give a filled row's flat tensors their shapes. */
FL_NODISCARD fl_status fl_shaped_columns_restore(const fl_shaped_columns *shaped, const fl_record *record,
                                                 fl_context *context, fl_tensor *tensors);
