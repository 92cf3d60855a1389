/* Which files a job's or a command's paths stand for, since MindRecord files are written in sets. */
#pragma once

#include "readers/detect/detection.h"

/*
 * Leave out the indexes, and order each pattern's files. With `whole_set`, a single name stands for all the
 * files that were written with it.
 */
FL_NODISCARD fl_status fl_mind_arrange(fl_texts patterns, bool whole_set, fl_matches *files,
                                       fl_environment *environment, fl_error *err);

extern const fl_detector fl_mind_detector;
