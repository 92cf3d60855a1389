/* The classes of the datasets that feedline wrote, several of which may lie under one pattern. */
#pragma once

#include "model/node.h"
#include "model/source.h"
#include "readers/records/listing.h"

/* The new label of each stored one; -1 for one with no name. */
typedef struct fl_renumbering {
    const int64_t *labels;
    int count;
} fl_renumbering;

typedef struct fl_record_classes {
    int slot;
    fl_renumbering *of_file; /* NULL without class_indexing. */
} fl_record_classes;

/* Give the source, which has its columns, the classes of all its files. */
FL_NODISCARD fl_status fl_record_classes_read(const fl_record_files *files, fl_nodes class_indexing,
                                              fl_environment *environment, fl_source *source,
                                              fl_record_classes *out, fl_error *err);

/* Replace the labels in a filled row of that file. */
FL_NODISCARD fl_status fl_record_classes_apply(const fl_record_classes *self, const fl_record_file *file,
                                               fl_tensor *columns, fl_error *err);

void fl_record_classes_hash(const fl_record_classes *self, const fl_record_files *files, fl_hash *hash);
