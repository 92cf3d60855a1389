/*
 * The layer that moves a stream's trainer, which cannot go back. It reaches a later place by reading. It
 * keeps the first item after a move until the second is read, so that a caller can peek at it and seek again.
 */
#pragma once

#include "pipeline/run/layer.h"

/* Put it on top of `*top`, if the plan reads a stream. */
FL_NODISCARD fl_status fl_forward_wrap(fl_plan *plan, fl_layer **top, fl_error *err);
