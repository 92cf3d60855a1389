/* A SequenceExample's feature lists, as columns of [steps, values]. */
#pragma once

#include "formats/sequence_example.h"
#include "readers/tfrecord/columns.h"

/* The record's feature list for this column. If it has none, `steps` is left alone. */
FL_NODISCARD fl_status fl_feature_list_find(fl_span payload, const char *name, fl_arena *scratch,
                                            fl_steps *steps, fl_error *err);

/* Make the steps as long as each other, and give `column` the shape that they then have. */
FL_NODISCARD fl_status fl_feature_list_shape(fl_steps *steps, const fl_feature_column *feature,
                                             fl_arena *scratch, fl_column *column, fl_error *err);
