/* An output must keep clear of what its job reads. */
#pragma once

#include "core/environment.h"
#include "core/node.h"
#include "writers/site.h"

/* FL_ERR_JOB if a second run would read the output, or if writing it could replace an input. */
FL_NODISCARD fl_status fl_check_overlap(const fl_node *source, const fl_site *site, fl_error *err);
