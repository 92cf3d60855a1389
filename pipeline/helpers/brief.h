/* What a helper needs besides the job, in order to lay its plan out as the iterator that it helps has. */
#pragma once

#include "pipeline/plan/plan.h"

typedef struct fl_brief {
    int rank, ranks, local_ranks;
    const char *plan;  /* A hash. */
    const char *state; /* The one that was restored, or NULL. */
} fl_brief;

/* `json` is to be released with free(). */
FL_NODISCARD fl_status fl_brief_print(fl_plan *plan, const char *state, char **json, fl_error *err);

/* FL_ERR_USAGE for any other text. */
FL_NODISCARD fl_status fl_brief_parse(const char *json, fl_arena *arena, fl_brief *out, fl_error *err);

/* FL_ERR_JOB unless the plan is like the one that the brief is of. */
FL_NODISCARD fl_status fl_brief_check(const fl_brief *brief, fl_plan *plan, fl_error *err);
