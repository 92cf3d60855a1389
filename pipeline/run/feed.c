#include "pipeline/run/feed.h"

#define FL_FEED_ITEMS 64

typedef struct fl_feed {
    fl_active active;
    fl_source *reader;

    fl_place next;
    int64_t end_epoch;
    int64_t restores; /* A row that was being read across one is of no use. */

    int first, count;
    size_t bytes;
    fl_item ring[FL_FEED_ITEMS];
} fl_feed;

static size_t bytes_of(const fl_item *item)
{
    return fl_kept_bytes(item->row.columns, item->row.count);
}

static bool feed_next(fl_cursor *cursor, fl_item *item)
{
    fl_feed *feed = (fl_feed *)cursor;
    if (feed->count == 0)
        return false;
    *item = feed->ring[feed->first];
    feed->first = (feed->first + 1) % FL_FEED_ITEMS;
    feed->count--;
    feed->bytes -= bytes_of(item);
    pthread_cond_broadcast(&feed->active.shared->own_work);
    return true;
}

static void clear(void *object)
{
    for (fl_item item; feed_next(object, &item);)
        fl_item_release(&item);
}

static void feed_restore(fl_cursor *cursor, const fl_resume *resume)
{
    fl_feed *feed = (fl_feed *)cursor;
    clear(feed);
    feed->next = (fl_place){ resume->epoch, resume->progress.counts[0] };
    feed->end_epoch = resume->end_epoch;
    feed->restores++;
    pthread_cond_broadcast(&feed->active.shared->own_work);
}

static void read_item(fl_feed *feed, fl_place place, fl_worker *worker, fl_item *item)
{
    fl_context *context = &worker->context;
    context->probe = worker->probe;
    fl_arena_reset(&context->scratch);
    fl_visit visit = FL_VISIT_BEGIN(context->probe, feed->reader->stage);
    item->status = feed->reader->sequential->next(feed->reader, place, &worker->allocator, context, item);
    fl_visit_end(context->probe, visit);
    if (item->status < 0)
        fl_item_fail(item, item->status, &context->error);
    fl_item_collect(item, context);
}

static bool feed_work(fl_active *active, fl_worker *worker)
{
    fl_feed *feed = (fl_feed *)active;
    if (feed->next.epoch >= feed->end_epoch || feed->count == FL_FEED_ITEMS ||
        (feed->count >= 2 && feed->bytes >= active->shared->prefetch_bytes))
        return false;
    fl_place place = feed->next;
    int64_t restores = feed->restores;
    fl_item item = { .after.counts[0] = place.index + 1 };
    fl_active_unlock(active);
    read_item(feed, place, worker, &item);
    fl_active_lock(active);
    if (feed->restores != restores) {
        fl_item_release(&item);
        return true;
    }
    feed->next =
        item.status == FL_END ? (fl_place){ place.epoch + 1, 0 } : (fl_place){ place.epoch, place.index + 1 };
    feed->bytes += bytes_of(&item);
    feed->ring[(feed->first + feed->count++) % FL_FEED_ITEMS] = item;
    pthread_cond_signal(&active->shared->work);
    if (!active->shared->ends_in_segment)
        pthread_cond_signal(&active->shared->results);
    if (active->shared->own_threads > 1)
        pthread_cond_broadcast(&active->shared->own_work);
    return true;
}

fl_status fl_feed_create(fl_source *reader, int own_thread, fl_executor_shared *shared, fl_arena *arena,
                         fl_cursor **out, fl_error *err)
{
    fl_feed *feed = fl_arena_new(arena, 1, sizeof *feed);
    if (!feed)
        return fl_fail_memory(err);
    feed->active = (fl_active){ { feed_next, feed_restore, .read_once = reader->sequential->read_once },
                                feed_work,
                                own_thread };
    feed->reader = reader;
    fl_active_add(&feed->active, shared);
    *out = &feed->active.cursor;
    return fl_arena_on_free(arena, clear, feed, err);
}
