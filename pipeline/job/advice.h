/* What to tell someone who wrote a name or a key that a job does not have. */
#pragma once

#include "model/node.h"

/* `suggestion` has been offered all the names that could stand there. */
fl_phrase fl_advise_on_name(const fl_suggestion *suggestion);

/* `suggestion` has been offered all the keys of `def`. An override came from fl_job_set(). */
fl_phrase fl_advise_on_key(const fl_def *def, const fl_suggestion *suggestion, bool is_override);
