/* Datasets often keep all their splits in one folder, so a pattern such as `*.parquet` is an easy mistake. */
#pragma once

#include "readers/records/listing.h"

#define FL_PARAM_MIX_SPLITS(type)                                                                            \
    FL_PARAM(BOOL, type, mix_splits, .preset = "false", .incidental = true,                                  \
             .help = "Let one pattern match both training files and held-out ones.")

/* FL_ERR_JOB if a single pattern has matched both training files and held-out ones. */
FL_NODISCARD fl_status fl_refuse_mixed_splits(fl_texts patterns, const fl_record_files *listing,
                                              fl_error *err);
