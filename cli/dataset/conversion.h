/* The job that `feedline convert` runs. */
#pragma once

#include "cli/cli.h"

enum {
    MOST_SHARDS = 99999
};

/* The last operand is the destination, and the others are the dataset. `text` is YAML, to be freed. */
fl_status compose_conversion(const options *given, char **text, fl_error *err);
