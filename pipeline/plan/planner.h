/* Lays a job's nodes out as sources, segments and cursors. */
#pragma once

#include "pipeline/plan/plan.h"

FL_NODISCARD fl_status fl_plan_lay_out(fl_plan *plan, fl_error *err);
