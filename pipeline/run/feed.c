#include "pipeline/run/feed.h"

#define FL_FEED_ITEMS 64

typedef struct fl_feed {
    fl_active active;
    fl_source *reader;

    fl_place next;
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
    pthread_cond_broadcast(&feed->active.executor->own_work);
    return true;
}

static void feed_clear(fl_cursor *cursor)
{
    for (fl_item item; feed_next(cursor, &item);)
        fl_item_release(&item);
}

static void feed_restore(fl_cursor *cursor, fl_resume *resume)
{
    fl_feed *feed = (fl_feed *)cursor;
    feed->next = (fl_place){ resume->epoch, resume->progress.counts[0] };
    feed->restores++;
    pthread_cond_broadcast(&feed->active.executor->own_work);
}

static bool feed_work(fl_active *active, fl_worker *worker)
{
    fl_feed *feed = (fl_feed *)active;
    if (feed->next.epoch >= active->cursor.end_epoch || feed->count == FL_FEED_ITEMS ||
        (feed->count >= 2 && feed->bytes >= active->executor->prefetch_bytes))
        return false;
    fl_place place = feed->next;
    int64_t restores = feed->restores;
    fl_item item = { .after.counts[0] = place.index + 1 };
    fl_context *context = &worker->context;
    fl_visit visit = fl_active_begin(active, worker, feed->reader->stage);
    fl_arena_reset(&context->scratch);
    item.status = feed->reader->sequential->next(feed->reader, place, &worker->allocator, context, &item);
    if (item.status < 0)
        fl_item_fail(&item, item.status, &context->error);
    fl_item_collect(&item, context);
    fl_active_end(active, worker, visit);
    if (feed->restores != restores) {
        fl_item_release(&item);
        return true;
    }
    feed->next =
        item.status == FL_END ? (fl_place){ place.epoch + 1, 0 } : (fl_place){ place.epoch, place.index + 1 };
    feed->bytes += bytes_of(&item);
    feed->ring[(feed->first + feed->count++) % FL_FEED_ITEMS] = item;
    pthread_cond_signal(&active->executor->work);
    if (!active->executor->ends_in_segment)
        pthread_cond_signal(&active->executor->results);
    if (active->executor->own_threads > 1)
        pthread_cond_broadcast(&active->executor->own_work);
    return true;
}

fl_cursor *fl_feed_create(fl_source *reader, int own_thread, fl_executor *executor)
{
    static const fl_cursor_kind kind = { sizeof(fl_feed), feed_next, feed_restore, feed_clear };
    fl_cursor model = { &kind, .read_once = reader->sequential->read_once };
    fl_feed *feed = fl_active_create(model, feed_work, own_thread, executor);
    if (feed)
        feed->reader = reader;
    return (fl_cursor *)feed;
}
