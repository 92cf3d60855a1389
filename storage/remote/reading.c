#include "storage/remote/reading.h"

#include <string.h>

#include "base/clock.h"

enum {
    /* A sequence is fetched four times as far ahead as it is long, up to a limit. */
    LONGEST_STEP = 16 << 10,
    LEAD_PER_BYTE = 4,
    LONGEST_LEAD = 3 << 20,

    MOST_AT_ONCE = 16 << 20
};

#define FORESEEN UINT64_MAX /* In place of a run. */

/* Have loose ranges fill the gaps. They end where other processes' do, for the exchange. */
static void ask_for(fl_fetcher *fetcher, const fl_object *object, uint64_t from, uint64_t to, uint64_t run)
{
    for (uint64_t at = from; at < to;) {
        uint64_t end = FL_MIN(fl_round_up(at + 1, FL_EXTENT_BYTES), to);
        fl_range *range = fl_ranges_first(&fetcher->ranges, object, at, end);
        if (!range || range->from > at) {
            range = fl_ranges_add(&fetcher->ranges, &fetcher->loose, object, at, range ? range->from : end);
            if (!range)
                break;
            range->is_unhinted = true;
            range->is_foreseen = run == FORESEEN;
            range->run = run + (at - from);
            if (!fl_fetcher_start(fetcher, range))
                break;
        } else if (range->holder == &fetcher->loose) {
            fl_range_hand_to(range, &fetcher->loose);
        }
        at = range->to;
    }
    fl_fetcher_trim(fetcher);
}

void fl_remote_prefetch(fl_fetcher *fetcher, const fl_object *object, uint64_t offset, uint64_t size)
{
    pthread_mutex_lock(&fetcher->lock);
    ask_for(fetcher, object, offset, FL_MIN(offset + size, (uint64_t)object->stamp.size), FORESEEN);
    pthread_mutex_unlock(&fetcher->lock);
}

/* How long a sequence of unhinted reads has led to `at`. `found` has that byte, or is NULL. */
static uint64_t run_before(const fl_fetcher *fetcher, const fl_object *object, const fl_range *found,
                           uint64_t at)
{
    if (!found)
        found = fl_ranges_last(&fetcher->ranges, object, at - FL_MIN(at, LONGEST_STEP), at);
    return found && found->holder == &fetcher->loose && !found->is_foreseen
               ? found->run + FL_MIN(at, found->to) - found->from
               : 0;
}

/* It moves on in steps, or each short read would add a request as short. */
static uint64_t end_with_lead(const fl_object *object, uint64_t end, uint64_t lead)
{
    if (lead == 0)
        return end;
    uint64_t step = FL_MIN(UINT64_C(1) << (63 - __builtin_clzll(lead)), FL_EXTENT_BYTES);
    return FL_MIN(fl_round_up(end + lead, step), (uint64_t)object->stamp.size);
}

/* Its holder has no room for it, so the ranges after it would each keep a worker waiting too. */
static bool start_late(fl_fetcher *fetcher, fl_range *range)
{
    const fl_holder *holder = range->holder;
    int64_t enough = holder->held_bytes + MOST_AT_ONCE;
    bool is_started = fl_fetcher_start(fetcher, range);
    while (holder->held_bytes < enough && !TAILQ_EMPTY(&holder->wanted))
        fl_fetcher_start(fetcher, TAILQ_FIRST(&holder->wanted));
    return is_started;
}

/* The range with the read's next byte, once it has been started. NULL if there is none. */
static fl_range *next_range(fl_fetcher *fetcher, const fl_object_user *user, const fl_object *object,
                            const fl_read *read, uint64_t end)
{
    uint64_t at = read->offset + read->got;
    fl_range *range = fl_ranges_first(&fetcher->ranges, object, at, at + 1);
    if (range && range->state == FL_RANGE_WANTED)
        return start_late(fetcher, range) ? range : NULL;
    bool is_hinted = range && range->holder != &fetcher->loose;
    if (!object->kept || (range && read->got > 0) || (is_hinted && user->lead == 0))
        return range;
    uint64_t run = read->got == 0 ? run_before(fetcher, object, range, at) : 0;
    uint64_t lead = user->lead > 0 ? user->lead : FL_MIN(LEAD_PER_BYTE * run, LONGEST_LEAD);
    ask_for(fetcher, object, at,
            end - at > MOST_AT_ONCE ? at + MOST_AT_ONCE : end_with_lead(object, end, lead), run);
    return fl_ranges_first(&fetcher->ranges, object, at, at + 1);
}

/* Those with a lead count records, many at once, and are no workers. */
static void note_wait(fl_fetcher *fetcher, const fl_object_user *user, int64_t start)
{
    if (user->lead == 0)
        fetcher->waited += fl_now() - start;
}

static fl_status copy_from(fl_fetcher *fetcher, const fl_object_user *user, fl_range *range, fl_read *read,
                           uint64_t end, fl_error *err)
{
    range->users++;
    if (range->state != FL_RANGE_READY) {
        int64_t start = fl_now();
        fl_fetcher_await(fetcher, range);
        note_wait(fetcher, user, start);
    }
    fl_status status = range->failure;
    if (status == FL_OK) {
        uint64_t at = read->offset + read->got, size = FL_MIN(end, range->to) - at;
        pthread_mutex_unlock(&fetcher->lock);
        memcpy((char *)read->bytes + read->got, range->bytes + (at - range->from), size);
        read->got += size;
        pthread_mutex_lock(&fetcher->lock);
    } else if (status != FL_ERR_DATA) {
        status = fl_fail_with(err, status, &fetcher->failure);
    }
    fl_ranges_leave(&fetcher->ranges, range);
    return status;
}

fl_status fl_remote_read(fl_fetcher *fetcher, fl_object_user *user, const fl_object *object, fl_read *read,
                         bool checks, fl_error *err)
{
    uint64_t size = (uint64_t)object->stamp.size;
    uint64_t end =
        read->offset < size ? read->offset + FL_MIN(read->size, size - read->offset) : read->offset;
    read->got = 0;
    read->stamp = object->stamp;
    /* A whole object of no bytes may have gone, or have been replaced. */
    fl_status status = end > read->offset || object->kept ? FL_OK : FL_ERR_DATA;
    pthread_mutex_lock(&fetcher->lock);
    while (status == FL_OK && read->offset + read->got < end) {
        fl_range *range = next_range(fetcher, user, object, read, end);
        status = range ? copy_from(fetcher, user, range, read, end, err) : FL_ERR_DATA;
    }
    pthread_mutex_unlock(&fetcher->lock);
    if (status != FL_ERR_DATA)
        return status;
    int64_t start = fl_now();
    status = fl_object_read(user, object, read, checks, err);
    note_wait(fetcher, user, start);
    return status;
}
