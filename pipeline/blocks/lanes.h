/*
 * A shard deals positions in turns, which would have every rank read every block. This order lies beneath it,
 * and leads each rank's turns through a run of its own. For 8 rows on 3 ranks it is 0 3 6 1 4 7 2 5.
 *
 * When other ranks take over, what is left of each lane is put end to end, and divided anew.
 */
#pragma once

#include "pipeline/stages/ordered.h"

/* Its state is an fl_deal that starts at 0. The rows must end, and have been counted. */
extern const fl_order fl_lanes_order;

static inline bool fl_lanes_equal(fl_lanes a, fl_lanes b)
{
    return a.count == b.count && a.machines == b.machines;
}

static inline fl_lanes fl_lanes_of(const fl_ordered *lanes)
{
    return ((const fl_deal *)lanes->state)->lanes;
}

/* How that epoch has been divided. Returns how many deals there are. */
int64_t fl_lanes_deals(const fl_ordered *lanes, int64_t epoch, const fl_deal **out);
