/* This process's rank, and its share of the machine, from all the launchers that speak of it. */
#pragma once

#include "model/environment.h"
#include "pipeline/ranks/launches.h"

/* As the caller has said, or else the launcher. With neither, or after FL_ERR_JOB: rank 0 of 1. */
FL_NODISCARD fl_status fl_ranks_of(const fl_environment *environment, fl_ranks *out, fl_error *err);

/* This rank's share of the CPUs that the ranks on its machine may use; at least 1. */
int fl_launcher_cpus(const fl_environment *environment);
