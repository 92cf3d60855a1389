#include "pipeline/run/feed.h"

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
    pthread_cond_signal(&feed->room);
    return true;
}

static void clear(fl_feed *feed)
{
    for (fl_item item; feed_next(&feed->cursor, &item);)
        fl_item_release(&item);
}

static void feed_restore(fl_cursor *cursor, const fl_resume *resume)
{
    fl_feed *feed = (fl_feed *)cursor;
    clear(feed);
    feed->next = (fl_place){ resume->epoch, resume->progress.counts[0] };
    feed->end_epoch = resume->end_epoch;
    feed->restores++;
    pthread_cond_signal(&feed->room);
}

static void read_item(fl_feed *feed, fl_place place, fl_context *context, fl_item *item)
{
    fl_arena_reset(&context->scratch);
    fl_visit visit = FL_VISIT_BEGIN(context->probe, feed->reader->stage);
    item->status = feed->reader->sequential->next(feed->reader, place, &feed->allocator, context, item);
    fl_visit_end(context->probe, visit);
    if (item->status < 0)
        fl_item_fail(item, item->status, &context->error);
    fl_item_collect(item, context);
}

bool fl_feed_read(fl_feed *feed, pthread_mutex_t *lock, fl_context *context)
{
    if (feed->next.epoch >= feed->end_epoch || feed->count == FL_FEED_ITEMS ||
        (feed->count >= 2 && feed->bytes >= feed->shared->prefetch_bytes))
        return false;
    fl_place place = feed->next;
    int64_t restores = feed->restores;
    fl_item item = { .after.counts[0] = place.index + 1 };
    pthread_mutex_unlock(lock);
    read_item(feed, place, context, &item);
    pthread_mutex_lock(lock);
    if (feed->restores != restores) {
        fl_item_release(&item);
        return true;
    }
    feed->next =
        item.status == FL_END ? (fl_place){ place.epoch + 1, 0 } : (fl_place){ place.epoch, place.index + 1 };
    feed->bytes += bytes_of(&item);
    feed->ring[(feed->first + feed->count++) % FL_FEED_ITEMS] = item;
    return true;
}

static void free_feed(void *object)
{
    fl_feed *feed = object;
    clear(feed);
    fl_row_allocator_free(&feed->allocator);
    pthread_cond_destroy(&feed->room);
}

fl_status fl_feed_create(fl_source *reader, fl_executor_shared *shared, fl_arena *arena, fl_feed **out,
                         fl_error *err)
{
    fl_feed *feed = *out = fl_arena_new(arena, 1, sizeof *feed);
    if (!feed)
        return fl_fail_memory(err);
    *feed = (fl_feed){ { feed_next, feed_restore, .read_once = fl_source_is_read_once(reader) },
                       reader,
                       shared,
                       { .pool = shared->pool },
                       PTHREAD_COND_INITIALIZER };
    return fl_arena_on_free(arena, free_feed, feed, err);
}
