/* What one task of a divided output is to write. The public API calls its text a part. */
#pragma once

#include "writers/ledger.h"

typedef struct fl_assignment {
    uint64_t run; /* See writers/tasks.h. */
    fl_hash plan; /* What the task's own plan must come to. */
    fl_ledger_header header;
    bool is_staged;
    int64_t first, end; /* Of the writer's parts. */
} fl_assignment;

fl_phrase fl_assignment_print(const fl_assignment *assignment);

/* FL_ERR_USAGE for any other text. */
FL_NODISCARD fl_status fl_assignment_parse(const char *text, fl_assignment *out, fl_error *err);
