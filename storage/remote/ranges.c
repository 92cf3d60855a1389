#include "storage/remote/ranges.h"

#include <search.h>
#include <stdlib.h>

/* Far less than a request is worth, so that ranks with rows of a photograph's size share no bytes. */
#define LONGEST_GAP (UINT64_C(8) << 10)

/* Ranges that overlap are equal. */
static int compare(const void *first, const void *second)
{
    const fl_range *a = first, *b = second;
    if (a->object.real_path != b->object.real_path)
        return (uintptr_t)a->object.real_path < (uintptr_t)b->object.real_path ? -1 : 1;
    if (a->object.root != b->object.root)
        return (uintptr_t)a->object.root < (uintptr_t)b->object.root ? -1 : 1;
    return a->to <= b->from ? -1 : a->from >= b->to;
}

static fl_range *find_any(const fl_ranges *ranges, const fl_object *object, uint64_t from, uint64_t to)
{
    fl_range probe;
    probe.object = *object;
    probe.from = from;
    probe.to = to;
    fl_range *const *found = from < to ? tfind(&probe, &ranges->tree, compare) : NULL;
    return found ? *found : NULL;
}

fl_range *fl_ranges_first(const fl_ranges *ranges, const fl_object *object, uint64_t from, uint64_t to)
{
    fl_range *first = NULL;
    for (fl_range *found; (found = find_any(ranges, object, from, to)); to = found->from)
        first = found;
    return first;
}

fl_range *fl_ranges_last(const fl_ranges *ranges, const fl_object *object, uint64_t from, uint64_t to)
{
    fl_range *last = NULL;
    for (fl_range *found; (found = find_any(ranges, object, from, to)); from = found->to)
        last = found;
    return last;
}

void fl_holder_init(fl_holder *holder)
{
    *holder = (fl_holder){ 0 };
    TAILQ_INIT(&holder->all);
    TAILQ_INIT(&holder->wanted);
}

fl_range *fl_ranges_add(fl_ranges *ranges, fl_holder *holder, const fl_object *object, uint64_t from,
                        uint64_t to)
{
    fl_range *range = malloc(sizeof *range);
    if (range)
        *range = (fl_range){ *object, from, to, .holder = holder };
    if (!range || !tsearch(range, &ranges->tree, compare)) {
        free(range);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&holder->all, range, by_age);
    TAILQ_INSERT_TAIL(&holder->wanted, range, in_line);
    holder->wanted_bytes += fl_range_size(range);
    return range;
}

static bool absorb(fl_ranges *ranges, fl_range *range, fl_range *other)
{
    if (!other || other->state != FL_RANGE_WANTED || other->holder != range->holder)
        return false;
    uint64_t from = FL_MIN(range->from, other->from), to = FL_MAX(range->to, other->to);
    if (to - from > FL_LARGEST_BUFFER)
        return false;
    if (fl_place_precedes(range->last_due, other->last_due)) {
        range->last_due = other->last_due;
        TAILQ_REMOVE(&range->holder->all, range, by_age);
        TAILQ_INSERT_BEFORE(other, range, by_age);
    }
    if (fl_place_precedes(other->first_due, range->first_due))
        range->first_due = other->first_due;
    fl_ranges_drop(ranges, other);
    range->holder->wanted_bytes += (int64_t)(to - from) - fl_range_size(range);
    range->from = from;
    range->to = to;
    return true;
}

void fl_ranges_merge(fl_ranges *ranges, fl_range *range)
{
    const fl_object *object = &range->object;
    while (absorb(ranges, range, fl_ranges_first(ranges, object, range->to, range->to + LONGEST_GAP)))
        continue;
    while (
        absorb(ranges, range,
               fl_ranges_last(ranges, object, range->from - FL_MIN(range->from, LONGEST_GAP), range->from)))
        continue;
}

bool fl_ranges_queue(fl_ranges *ranges, fl_range *range)
{
    if (!(range->bytes = fl_buffer_take(&ranges->buffers, (size_t)fl_range_size(range))))
        return false;
    TAILQ_REMOVE(&range->holder->wanted, range, in_line);
    TAILQ_INSERT_TAIL(&ranges->queue, range, in_line);
    range->holder->wanted_bytes -= fl_range_size(range);
    range->holder->held_bytes += fl_range_size(range);
    range->state = FL_RANGE_QUEUED;
    return true;
}

static void leave_holder(fl_range *range)
{
    fl_holder *holder = range->holder;
    TAILQ_REMOVE(&holder->all, range, by_age);
    *(range->state == FL_RANGE_WANTED ? &holder->wanted_bytes : &holder->held_bytes) -= fl_range_size(range);
    range->holder = NULL;
}

void fl_range_hand_to(fl_range *range, fl_holder *holder)
{
    if (range->state == FL_RANGE_WANTED && range->holder != holder)
        return;
    leave_holder(range);
    range->holder = holder;
    TAILQ_INSERT_TAIL(&holder->all, range, by_age);
    *(range->state == FL_RANGE_WANTED ? &holder->wanted_bytes : &holder->held_bytes) += fl_range_size(range);
}

void fl_ranges_leave(fl_ranges *ranges, fl_range *range)
{
    if (--range->users > 0 || range->holder)
        return;
    fl_buffer_release(&ranges->buffers, range->bytes, (size_t)fl_range_size(range));
    free(range);
}

void fl_ranges_drop(fl_ranges *ranges, fl_range *range)
{
    if (range->state == FL_RANGE_WANTED)
        TAILQ_REMOVE(&range->holder->wanted, range, in_line);
    else if (range->state == FL_RANGE_QUEUED)
        TAILQ_REMOVE(&ranges->queue, range, in_line);
    tdelete(range, &ranges->tree, compare);
    leave_holder(range);
    range->users++;
    fl_ranges_leave(ranges, range);
}
