/* A SequenceExample's feature lists, as columns of [steps, values]. */
#pragma once

#include "formats/sequence_example.h"
#include "readers/tfrecord/defaults.h"

/* In front of the name of a feature list, when the context has a feature of the same name. */
#define FL_FEATURE_LIST_PREFIX "feature_lists/"

/*
 * The values of the column's feature list, and in `column` the shape that they have. `is_found` is false if
 * the record has no such list.
 */
FL_NODISCARD fl_status fl_feature_list_find(fl_span payload, const fl_default *fallback, fl_arena *scratch,
                                            fl_column *column, fl_list *list, bool *is_found, fl_error *err);
