/* A split must not meet a row twice, or two parts could hold it. */
#pragma once

#include "model/source.h"

/* FL_ERR_JOB if two of the first `rows` positions give the same row of the same files. */
FL_NODISCARD fl_status fl_check_distinct(fl_source *source, int64_t rows, fl_error *err);
