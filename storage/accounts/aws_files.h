/* AWS's `config` and `credentials` files. */
#pragma once

#include "base/value.h"

/*
 * A map of sections, each a map of texts; `text` is cut up for them. Keys are in lower case, and one that is
 * indented below `s3 =` is "s3.KEY". A section's name has single spaces and no quotes.
 */
FL_NODISCARD fl_status fl_aws_file_parse(char *text, fl_arena *arena, fl_value **sections, fl_error *err);
