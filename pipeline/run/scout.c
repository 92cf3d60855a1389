#include "pipeline/run/scout.h"

#include <stdlib.h>

#include "base/threads.h"
#include "pipeline/run/segment.h"
#include "storage/remote/itinerary.h"

enum {
    ROWS_PER_STEP = 64,
    /* For rows that are short, or that a cache has. Otherwise the itinerary is full long before. */
    MOST_ROWS_AHEAD = 1 << 18,
    FEWEST_ITEMS_AHEAD = 4,
    /* What has been counted stays in memory, so after this much the scout waits for the workers. */
    MOST_BYTES_SCANNED = 32 << 20
};

typedef struct fl_scout {
    struct fl_scout *older;
    fl_segment *segment;
    pthread_t thread;
    fl_context context;
    fl_itinerary itinerary;
    int64_t step, most_ahead; /* In items. */

    int64_t moves; /* The segment's, when it last set out. */
    fl_place next, ripe;
    int64_t length; /* Of an epoch, or FL_ENDLESS until that is known. */
    bool has_failed;
    fl_backlog backlog;

    fl_place scan_start; /* Of the items that `scanned` bytes were counted for. */
    int64_t scanned;
} fl_scout;

/* Orders keep their tables for a few epochs only, so it stays within one pass of a repeat. */
static void measure_steps(fl_scout *self)
{
    const fl_sources *sources = &self->segment->sources;
    int64_t size = sources->bundled ? sources->bundled->how->size : 1, items = MOST_ROWS_AHEAD / size,
            unit = 1;
    for (const fl_source *source = sources->top; source; source = source->inner) {
        const fl_ordered *ordered =
            source->methods->reach == fl_ordered_reach ? (const fl_ordered *)source : NULL;
        if (ordered && ordered->order->makes_passes)
            items = FL_MIN(items, ordered->inner_rows / unit);
        if (sources->bundled && ordered == &sources->bundled->ordered)
            unit = size;
    }
    self->step = fl_divide_up(ROWS_PER_STEP, size);
    self->most_ahead = FL_MAX(items, FEWEST_ITEMS_AHEAD);
}

static fl_place first_unfinished(const fl_segment *segment)
{
    const fl_task *task = segment->first;
    while (task && task->finished == task->rows)
        task = task->next;
    return task ? task->place : segment->next;
}

static void set_out(fl_scout *self)
{
    fl_segment *segment = self->segment;
    if (self->moves != segment->moves)
        fl_itinerary_clear(&self->itinerary);
    self->moves = segment->moves;
    self->next = self->ripe = first_unfinished(segment);
    self->scanned = 0;
    self->has_failed = false;
    self->backlog = (fl_backlog){ .is_empty = true };
}

static void ripen(fl_scout *self, fl_place place)
{
    if (fl_place_precedes(self->ripe, place))
        self->ripe = place;
}

/* Whether to hint at more items now. If not, whatever more hints would not improve becomes ripe. */
static bool may_go_on(fl_scout *self, fl_place done)
{
    const fl_segment *segment = self->segment;
    if (self->has_failed || self->next.index >= self->length) {
        const fl_place start = { self->next.epoch + 1, 0 };
        ripen(self, start);
        /* Hints for the next epoch keep ranges in memory, whose room this one's last ranges may need. */
        if (self->has_failed || start.epoch >= segment->active.cursor.end_epoch ||
            start.epoch > done.epoch + 1 || (!self->backlog.is_empty && segment->next.epoch < start.epoch))
            return false;
        self->next = start;
    }
    if (self->next.index >= fl_segment_limit(segment, self->next.epoch)) {
        ripen(self, self->next);
        return false;
    }
    if (self->scanned >= MOST_BYTES_SCANNED) {
        if (fl_place_precedes(done, self->scan_start)) {
            ripen(self, self->next);
            return false;
        }
        self->scanned = 0;
    }
    int64_t ahead = self->next.index - done.index + (self->next.epoch > done.epoch ? self->length : 0);
    if (ahead >= self->most_ahead) {
        ripen(self, (fl_place){ self->next.epoch, self->next.index - self->most_ahead / 2 });
        return false;
    }
    return !self->backlog.is_full || !fl_place_precedes(segment->next, self->next);
}

/* A failure is left for the workers to meet, and to report. */
static void take_step(fl_scout *self, int64_t limit)
{
    fl_source *top = self->segment->sources.top;
    fl_fetcher *fetcher = self->itinerary.fetcher;
    int64_t scanned = fetcher->scanned, wanted = FL_MIN(self->next.index + self->step, limit), reached;
    if (fl_source_reach(top, wanted, &reached, &self->context.error) != FL_OK) {
        self->has_failed = true;
        return;
    }
    if (self->scanned == 0)
        self->scan_start = self->next;
    for (; self->next.index < reached; self->next.index++) {
        fl_itinerary_enter(&self->itinerary, self->next);
        fl_source_hint(top, self->next, &self->context);
    }
    fl_itinerary_enter(NULL, self->next);
    fl_arena_reset(&self->context.scratch);
    self->scanned += fetcher->scanned - scanned;
    if (reached < wanted && self->length == FL_ENDLESS) {
        self->length = reached;
        pthread_mutex_lock(&fetcher->lock);
        fl_fetcher_end_scans(fetcher);
        pthread_mutex_unlock(&fetcher->lock);
    }
}

static void clear_up_to(fl_scout *self, fl_place place)
{
    fl_segment *segment = self->segment;
    fl_executor *executor = segment->active.executor;
    if (!fl_place_precedes(segment->cleared, place))
        return;
    if (segment->starved_since > 0)
        self->itinerary.fetcher->starved +=
            (fl_now() - segment->starved_since) * executor->environment->workers;
    segment->starved_since = 0;
    if (!fl_place_precedes(segment->next, segment->cleared))
        pthread_cond_signal(&executor->work);
    segment->cleared = place;
}

/* Called with the executor's lock. False if there is nothing to do until the segment has moved on. */
static bool scout_once(fl_scout *self)
{
    fl_segment *segment = self->segment;
    pthread_mutex_t *lock = &segment->active.executor->lock;
    if (self->moves != segment->moves)
        set_out(self);
    const fl_place done = first_unfinished(segment), queued = segment->next;
    const fl_backlog before = self->backlog;
    bool has_epoch = self->next.epoch < segment->active.cursor.end_epoch;
    bool goes_on = has_epoch && may_go_on(self, done);
    const int64_t limit = fl_segment_limit(segment, self->next.epoch);
    pthread_mutex_unlock(lock);
    if (goes_on)
        take_step(self, limit);
    else
        fl_context_rest(&self->context);
    self->backlog = fl_itinerary_advance(&self->itinerary, done, self->ripe);
    pthread_mutex_lock(lock);
    if (self->moves != segment->moves)
        return true;
    clear_up_to(self, goes_on && !self->backlog.is_empty ? self->backlog.first_due : self->next);
    clear_up_to(self, self->has_failed ? (fl_place){ FL_ENDLESS } : self->ripe);
    return goes_on || self->backlog.is_empty != before.is_empty || self->backlog.is_full != before.is_full ||
           fl_place_precedes(done, first_unfinished(segment)) || fl_place_precedes(queued, segment->next) ||
           limit < fl_segment_limit(segment, self->next.epoch);
}

static void *scout(void *argument)
{
    fl_scout *self = argument;
    fl_executor *executor = self->segment->active.executor;
    pthread_setname_np(pthread_self(), "feedline-scout");
    pthread_mutex_lock(&executor->lock);
    while (!executor->environment->cancelled)
        if (!scout_once(self) && !executor->environment->cancelled)
            pthread_cond_wait(&executor->own_work, &executor->lock);
    pthread_mutex_unlock(&executor->lock);
    fl_context_free(&self->context);
    return NULL;
}

void fl_scout_start(fl_segment *segment)
{
    fl_executor *executor = segment->active.executor;
    fl_scout *self = malloc(sizeof *self);
    segment->has_tried_scout = true;
    if (!self)
        return;
    *self = (fl_scout){ executor->scouts, segment, .moves = segment->moves, .length = FL_ENDLESS };
    fl_itinerary_init(&self->itinerary, executor->environment->fetcher);
    measure_steps(self);
    set_out(self);
    if (fl_thread_start(&self->thread, scout, self, NULL) != FL_OK) {
        free(self);
        return;
    }
    executor->scouts = self;
    segment->has_scout = true;
    segment->cleared = segment->next;
}

void fl_scouts_stop(fl_executor *executor)
{
    for (fl_scout *self; (self = executor->scouts); free(self)) {
        pthread_join(self->thread, NULL);
        fl_itinerary_clear(&self->itinerary);
        executor->scouts = self->older;
    }
}
