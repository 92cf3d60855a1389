/* The checksum of a record in a spill file. It fails for another shelf's record, and in another place. */
#pragma once

#include <sys/uio.h>

#include "base/hash.h"
#include "cache/layout.h"

uint64_t fl_spill_checksum(fl_hash shelf, int64_t place, const fl_spill_record *record);

/* One thread's working memory for the function below. A zeroed one is ready for use. */
typedef struct fl_checksummer {
    struct XXH3_state_s *state;
} fl_checksummer;

/* The same for a record that lies in parts, of which the first holds its header. False if memory ran out. */
bool fl_spill_checksum_parts(fl_checksummer *checksummer, fl_hash shelf, int64_t place,
                             const struct iovec *parts, int count, uint64_t *checksum);

void fl_checksummer_free(fl_checksummer *checksummer);
