/* What a job that writes would lose of its records. A failure is FL_ERR_JOB, which `on_error` cannot skip. */
#pragma once

#include "readers/records/listing.h"
#include "readers/tfrecord/fill.h"

/* After a fill: whether the record has a feature or feature list that is no column. */
FL_NODISCARD fl_status fl_refuse_strays(const fl_filler *filler, const fl_record *record,
                                        fl_context *context);

/* For files that are read with no schema, since theirs differ: whether those held a shape or a float64. */
FL_NODISCARD fl_status fl_refuse_unused_schemas(const fl_record_files *files,
                                                const fl_record_columns *columns, fl_error *err);
