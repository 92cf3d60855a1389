#include "storage/remote/itinerary.h"

#include <string.h>

enum {
    /* Without a window of blocks: how much is hinted before the first of it is fetched, and how much is held.
     */
    LEAST_BACKLOG = 8 << 20,
    LEAST_ROOM = 32 << 20,
    ROOM_PER_WORKER = 4 << 20,

    /* A shorter hint takes in the pages around it, so that a window of short rows is not a million ranges. */
    SHORT_HINT = 2 << 10,
    PAGE = 4 << 10,
    LONGEST_TRAILER = 16 << 10 /* After a file's last record. */
};

static _Thread_local fl_itinerary *current;

void fl_itinerary_init(fl_itinerary *self, fl_fetcher *fetcher)
{
    self->fetcher = fetcher;
    fl_holder_init(&self->ranges);
}

void fl_itinerary_enter(fl_itinerary *self, fl_place item)
{
    current = self;
    if (self)
        self->item = item;
}

fl_itinerary *fl_current_itinerary(void)
{
    return current;
}

void fl_itinerary_add(fl_itinerary *self, const fl_object *object, uint64_t offset, uint64_t size)
{
    fl_ranges *ranges = &self->fetcher->ranges;
    uint64_t object_size = (uint64_t)object->stamp.size;
    if (size == 0 || offset >= object_size)
        return;
    uint64_t end = offset + FL_MIN(size, object_size - offset), slack = size < SHORT_HINT ? PAGE - 1 : 0;
    pthread_mutex_lock(&self->fetcher->lock);
    for (uint64_t at = offset; at < end;) {
        uint64_t from = at & ~slack, to = FL_MIN((end + slack) & ~slack, object_size);
        fl_range *range = fl_ranges_first(ranges, object, at, to);
        if (!range || range->from > at) {
            const fl_range *before = fl_ranges_last(ranges, object, from, at);
            from = before ? before->to : from;
            to = FL_MIN(range ? range->from : to, from + FL_LARGEST_BUFFER);
            if (!(range = fl_ranges_add(ranges, &self->ranges, object, from, to)))
                break;
            range->first_due = self->item;
        }
        fl_range_hand_to(range, &self->ranges);
        range->last_due = self->item;
        range->hinted += FL_MIN(range->to, end) - at;
        at = range->to;
    }
    pthread_mutex_unlock(&self->fetcher->lock);
}

/* What was read in order to count records may also hold some that are still to be hinted. */
static bool has_bytes_left(const fl_range *range)
{
    uint64_t trailer = range->to == (uint64_t)range->object.stamp.size ? LONGEST_TRAILER : 0;
    return range->is_unhinted && range->hinted + trailer < range->to - range->from;
}

static void release_before(fl_itinerary *self, fl_place done)
{
    for (fl_range *oldest;
         (oldest = TAILQ_FIRST(&self->ranges.all)) && fl_place_precedes(oldest->last_due, done);) {
        if (has_bytes_left(oldest))
            fl_range_hand_to(oldest, &self->fetcher->loose);
        else
            fl_fetcher_drop(self->fetcher, oldest);
    }
}

fl_backlog fl_itinerary_advance(fl_itinerary *self, fl_place done, fl_place ripe)
{
    fl_fetcher *fetcher = self->fetcher;
    const fl_holder *own = &self->ranges;
    /* Each block of a window is read from until the window ends, so the next must be held beside it. */
    int64_t window = fetcher->environment->block_room, backlog = FL_MAX(window, LEAST_BACKLOG);
    int64_t room = FL_MAX(2 * window, LEAST_ROOM + (int64_t)ROOM_PER_WORKER * fetcher->environment->workers);
    pthread_mutex_lock(&fetcher->lock);
    release_before(self, done);
    fl_range *next;
    while ((next = TAILQ_FIRST(&own->wanted)) && own->held_bytes < room &&
           (own->wanted_bytes >= backlog || fl_place_precedes(next->first_due, ripe)))
        fl_fetcher_start(fetcher, next);
    fl_fetcher_trim(fetcher);
    fl_backlog left = { !next, own->wanted_bytes >= backlog, next ? next->first_due : done };
    pthread_mutex_unlock(&fetcher->lock);
    return left;
}

void fl_itinerary_clear(fl_itinerary *self)
{
    fl_fetcher *fetcher = self->fetcher;
    pthread_mutex_lock(&fetcher->lock);
    while (!TAILQ_EMPTY(&self->ranges.all))
        fl_fetcher_drop(fetcher, TAILQ_FIRST(&self->ranges.all));
    memset(fetcher->traffic, 0, sizeof fetcher->traffic);
    pthread_mutex_unlock(&fetcher->lock);
}
