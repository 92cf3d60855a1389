/* An output must keep clear of what its job reads. */
#pragma once

#include "model/environment.h"
#include "model/node.h"
#include "writers/location.h"

/* FL_ERR_JOB if a second run would read the output, or if writing it could replace an input. */
FL_NODISCARD fl_status fl_check_overlap(const fl_node *source, const fl_output_location *location,
                                        fl_error *err);
