/* The columns of a WebDataset: which fields each is read from, and as what. */
#pragma once

#include "model/node.h"
#include "readers/records/index.h"
#include "readers/webdataset/packing.h"
#include "readers/webdataset/values.h"

typedef struct fl_webdataset_params {
    fl_texts files, nullable;
    fl_nodes columns, defaults, class_indexing;
    bool with_keys;
    const char *split;
} fl_webdataset_params;

/* An entry of the table `columns`, whose key is the column's name. */
extern const fl_def fl_sample_column_entry;

typedef struct fl_sample_columns {
    fl_schema schema; /* These, and then their validities. */
    int count;
    fl_sample_column *columns;
} fl_sample_columns;

/* It reads the leading samples. The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_sample_columns_resolve(fl_record_index *index, const fl_webdataset_params *params,
                                                 fl_packings *packings, fl_sample_columns *out,
                                                 fl_error *err);

/* What the samples have decided, and the job does not say. */
void fl_sample_columns_hash(const fl_sample_columns *columns, fl_hash *hash);
