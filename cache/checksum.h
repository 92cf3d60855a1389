/* The checksum of a record in a spill file. It fails for another cache's record, and for another row's. */
#pragma once

#include "cache/layout.h"
#include "core/hash.h"

uint64_t fl_spill_checksum(fl_hash fingerprint, int64_t row, const fl_spill_record *record);
