/* Makes a plan of a job. pipeline/plan/builder.h says how. */
#pragma once

#include "pipeline/plan/plan.h"

/* Warnings are delivered before it returns. The plan borrows nothing from the job. */
FL_NODISCARD fl_status fl_plan_create(const fl_job *job, fl_purpose purpose, fl_plan **out, fl_error *err);

/* The same job and files, laid out by other choices, and with no warnings. It borrows from `model`. */
FL_NODISCARD fl_status fl_plan_create_like(const fl_plan *model, fl_plan_choices choices, fl_plan **out,
                                           fl_error *err);

/* Stops its executor too. Accepts NULL. */
void fl_plan_free(fl_plan *plan);
