/* Which features become nested columns: those that the job names, and those that a dense column would damage.
 */
#pragma once

#include "readers/tfrecord/columns.h"
#include "readers/tfrecord/survey.h"

/* Add the offsets and validities to the schema. `survey` covers at least the features in `lists`. */
FL_NODISCARD fl_status fl_record_columns_nest(fl_record_columns *columns, const fl_column_choice *choice,
                                              const fl_survey *survey, fl_arena *arena, fl_error *err);
