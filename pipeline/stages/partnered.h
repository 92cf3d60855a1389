/* A regroup stage that has `partners`, as a source. It has the rows and the columns of its input. */
#pragma once

#include "model/regroup.h"
#include "model/source.h"

/* The stage's assemble() gets the row's own first, and the context's random numbers keyed for the row. */
FL_NODISCARD fl_status fl_partnered_open(const fl_regrouping *how, fl_source *inner, fl_source **out,
                                         fl_error *err);
