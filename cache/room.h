/* Finding room for records, and asking the server for more. Only for a worker that has joined. */
#pragma once

#include "cache/client.h"

/* False if it is known, without asking, that there is no room. */
bool fl_cache_may_fit(const fl_cache_client *client, fl_tier tier, uint64_t size);

/* Set `warns` if the row has no other tier to go to, so that a full cache is worth a warning. */
bool fl_cache_allocate(const fl_cache_user *user, fl_tier tier, uint64_t size, bool warns,
                       fl_volume_range *range);

static inline fl_trouble fl_trouble_of_tier(fl_tier tier)
{
    return tier == FL_TIER_DISK ? FL_TROUBLE_DISK_FULL : FL_TROUBLE_MEMORY_FULL;
}
