#include "cache/checksum.h"

/* This header swaps in the variants that pick the widest vectors at run time; the values are the same. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "core/random.h"

uint64_t fl_spill_checksum(fl_hash fingerprint, int64_t row, const fl_spill_record *record)
{
    uint64_t seed =
        fl_key(fl_key(fl_key(FL_SPILL_VERSION, fingerprint.low), fingerprint.high), (uint64_t)row);
    return XXH3_64bits_withSeed(&record->size, sizeof record->size + record->size, seed);
}
