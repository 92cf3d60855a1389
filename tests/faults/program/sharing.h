/* A job's work, shared out among iterators of this one process. */
#pragma once

#include "feedline/feedline.h"

/* List its parts, write each, and commit them. */
fl_status write_in_parts(const char *path, fl_error *err);

/* Give `use` the batches of one epoch, whose rows a helper has computed from a copy of the listing. */
fl_status read_with_helper(const char *path, void (*use)(fl_batch *), fl_error *err);
