/* A source whose rows lie at even steps in a few files. MNIST, CIFAR and npy only say where. */
#pragma once

#include "readers/data_file.h"

/* Where one column's values lie, for a run of rows. */
typedef struct fl_array_field {
    const fl_data_file *file;
    uint64_t offset, stride;
    /* Optional: from the stored bytes to the column's. Without it they are the same. */
    void (*convert)(const void *how, const void *stored, fl_tensor *out);
    size_t stored_size; /* With `convert`, as is this: */
    const void *how;
} fl_array_field;

typedef struct fl_array_part {
    struct fl_array_part *next;
    int64_t rows;
    fl_array_field fields[]; /* One for each column. */
} fl_array_part;

typedef struct fl_array_source {
    fl_source source;
    fl_array_part *first, *last;
    int64_t rows;
    const char *classes_path; /* The file that has given the classes, if any. */
} fl_array_source;

/* Its schema is to be filled in, with types that are fully known, before any rows are added. */
fl_array_source fl_array_source_empty(void);

/* Add rows at the end. `fields` has one for each column. */
FL_NODISCARD fl_status fl_array_source_add(fl_array_source *self, int64_t rows, const fl_array_field *fields,
                                           fl_arena *arena, fl_error *err);

/* A label of one byte, in a column of any type. */
fl_array_field fl_array_label_field(const fl_data_file *file, uint64_t offset, uint64_t stride);
