/* What a dataset's schema needs to know and its types do not tell: which columns have nulls, and images. */
#pragma once

#include "readers/parquet/dataset.h"

/* It goes by the footers' statistics, and where those leave it open by the leading pages. */
FL_NODISCARD fl_status fl_parquet_survey(fl_parquet_dataset *dataset, fl_error *err);
