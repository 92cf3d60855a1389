#include "cache/checksum.h"

/* This header swaps in the variants that pick the widest vectors at run time; the values are the same. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "base/random.h"

static uint64_t seed_of(fl_hash shelf, int64_t place)
{
    return fl_key(fl_key(fl_key(1, shelf.low), shelf.high), (uint64_t)place);
}

uint64_t fl_spill_checksum(fl_hash shelf, int64_t place, const fl_spill_record *record)
{
    return XXH3_64bits_withSeed(&record->size, sizeof record->size + record->size, seed_of(shelf, place));
}

bool fl_spill_checksum_parts(fl_checksummer *checksummer, fl_hash shelf, int64_t place,
                             const struct iovec *parts, int count, uint64_t *checksum)
{
    if (!checksummer->state && !(checksummer->state = XXH3_createState()))
        return false;
    const fl_spill_record *record = parts[0].iov_base;
    XXH3_64bits_reset_withSeed(checksummer->state, seed_of(shelf, place));
    XXH3_64bits_update(checksummer->state, &record->size, parts[0].iov_len - sizeof record->checksum);
    for (int i = 1; i < count; i++)
        XXH3_64bits_update(checksummer->state, parts[i].iov_base, parts[i].iov_len);
    *checksum = XXH3_64bits_digest(checksummer->state);
    return true;
}

void fl_checksummer_free(fl_checksummer *checksummer)
{
    XXH3_freeState(checksummer->state);
}
