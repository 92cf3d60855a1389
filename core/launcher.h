/* What the program that started this process says about its ranks: msrun, torchrun, Open MPI or Slurm. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/environment.h"
#include "core/hash.h"

typedef struct fl_ranks {
    const char *launcher; /* Its name, for messages; NULL if there is none. */
    int64_t rank, count;
    int64_t local_rank;  /* Among the ranks on this machine; -1 if the launcher does not say. */
    int64_t local_count; /* 0 if it does not say. */
    int64_t machines;    /* Likewise. */
    bool may_bind;       /* It may have given each rank CPUs of its own. */
    /* Equal in a launch's ranks on one machine, and unlike that of any other launch there; zero if unknown.
     */
    fl_hash run;
} fl_ranks;

/* As the caller has said, or else the launcher. With neither, and after a failure (FL_ERR_JOB): rank 0 of 1.
 */
FL_NODISCARD fl_status fl_ranks_of(const fl_environment *environment, fl_ranks *out, fl_error *err);

/* This rank's share of the CPUs that the ranks on its machine may use; at least 1. */
int fl_launcher_cpus(const fl_environment *environment);
