#include "pipeline/blocks/lanes.h"

#include "pipeline/stages/part.h"

/* Each machine has a run of the rows, and divides it among its ranks. `lane` may be the count. */
static int64_t lane_start(fl_lanes lanes, int64_t rows, int64_t lane)
{
    if (lanes.machines == 1)
        return fl_part_of(rows, lanes.count, lane, true).first;
    int64_t each = lanes.count / lanes.machines;
    fl_part machine = fl_part_of(rows, lanes.machines, lane / each, true);
    return machine.first + fl_part_of(machine.rows, each, lane % each, true).first;
}

/* From a place among the rows that `used` turns have left over, to the same among all `rows`. */
static int64_t put_back(fl_lanes lanes, int64_t rows, int64_t used, int64_t index)
{
    int64_t lane = 0;
    for (int64_t count = lanes.count, half; (half = count / 2) > 0; count -= half)
        if (lane_start(lanes, rows, lane + half) - lane_start(lanes, used, lane + half) <= index)
            lane += half;
    return index + lane_start(lanes, used, lane + 1);
}

static fl_place lanes_locate(const void *state, int64_t rows, const fl_resume_offset *offset,
                             fl_place position)
{
    const fl_deal *first = offset ? offset->deals : state;
    const fl_deal *deal = offset ? first + offset->deal_count - 1 : first;
    while (deal->start > position.index)
        deal--;
    fl_lanes lanes = deal->lanes;
    int64_t turns = position.index - deal->start, lane = turns % lanes.count;
    if (lanes.machines > 1) /* Machines take turns first. */
        lane = lane % lanes.machines * (lanes.count / lanes.machines) + lane / lanes.machines;
    position.index = lane_start(lanes, rows - deal->start, lane) + turns / lanes.count;
    for (; deal > first; deal--)
        position.index =
            put_back(deal[-1].lanes, rows - deal[-1].start, deal->start - deal[-1].start, position.index);
    return position;
}

const fl_order fl_lanes_order = { .length = fl_same_count,
                                  .locate_with_offset = lanes_locate,
                                  .keeps_all = true };

int64_t fl_lanes_deals(const fl_ordered *lanes, int64_t epoch, const fl_deal **out)
{
    const fl_resume_offset *offset = fl_ordered_offset(lanes, (fl_place){ epoch });
    *out = offset ? offset->deals : lanes->state;
    return offset ? offset->deal_count : 1;
}
