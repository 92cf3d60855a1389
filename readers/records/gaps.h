/* Shards named like train-00001-of-00003 say how many there are. */
#pragma once

#include "storage/glob.h"

/* FL_ERR_IO if a shard is missing that its pattern would have matched. It reorders the matches. */
FL_NODISCARD fl_status fl_check_gaps(fl_match *matches, size_t count, fl_error *err);
