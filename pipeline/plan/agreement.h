/* Ranks that deal out one order must have the same seeds, or some rows come twice and others never. */
#pragma once

#include "pipeline/ranks/launcher.h"

/* Both are 0 if the job has nothing to agree on. */
typedef struct fl_agreement {
    int64_t subject; /* The same on all ranks, whatever their seeds. */
    int64_t seeds;
} fl_agreement;

/* Hold this rank's seeds against those of the launch's other live ranks on this machine. It never waits. */
FL_NODISCARD fl_status fl_agree(const fl_ranks *ranks, fl_hash subject, fl_hash seeds, fl_agreement *out,
                                fl_error *err);
