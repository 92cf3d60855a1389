/* Finding room for records, and asking the server for more. Every call needs a hold. */
#pragma once

#include "cache/client.h"

/* False if it is known, without asking, that there is no room. */
bool fl_cache_may_fit(const fl_cache_client *client, fl_tier tier, uint64_t size);

/* `matters`: without room the row is lost, which is worth a warning. */
bool fl_cache_allocate(fl_cache_client *client, fl_tier tier, uint64_t size, bool matters,
                       fl_store_extent *extent);

static inline fl_trouble fl_trouble_of_tier(fl_tier tier)
{
    return tier == FL_TIER_DISK ? FL_TROUBLE_DISK_FULL : FL_TROUBLE_MEMORY_FULL;
}
