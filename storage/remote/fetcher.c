#include "storage/remote/fetcher.h"

#include <sys/resource.h>

#include "base/threads.h"

enum {
    FEWEST_THREADS = 128,
    THREADS_PER_WORKER = 64,
    LEAST_IN_FLIGHT = 32 << 20,
    IN_FLIGHT_PER_WORKER = 16 << 20,
    /* A shuffle by files counts a window of 64 MiB at once, and reads a little beyond it in each file. */
    LOOSE_BYTES = 160 << 20,
    SMALLEST_EXCHANGED = 32 << 10
};

void fl_fetcher_init(fl_fetcher *self, fl_environment *environment)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    int wanted = FL_MAX(THREADS_PER_WORKER * environment->workers, FEWEST_THREADS);
    *self = (fl_fetcher){
        environment,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .arrived = PTHREAD_COND_INITIALIZER,
        .most_threads = FL_MIN((int)FL_MIN(files.rlim_cur / 4, FL_MOST_FETCH_THREADS), wanted),
    };
    TAILQ_INIT(&self->ranges.queue);
    fl_holder_init(&self->loose);
}

/* Meeting other processes may take a moment, but only the first range waits for it with the lock held. */
static fl_exchange *exchange_for(fl_fetcher *self, const fl_range *range)
{
    if (!range->is_unhinted || fl_range_size(range) < SMALLEST_EXCHANGED ||
        range->object.stamp.version.status == FL_NO_VERSION)
        return NULL;
    if (!self->has_tried_exchange)
        self->exchange = fl_exchange_join(&range->object);
    self->has_tried_exchange = true;
    self->exchange_users += self->exchange != NULL;
    return self->exchange;
}

/* Whatever is the object's own fault is FL_ERR_DATA here. A worker then reads for itself, and reports it. */
static fl_status fetch(fl_environment *environment, const fl_range *range, fl_exchange *exchange,
                       fl_error *err)
{
    const fl_object *object = &range->object;
    fl_read read = { range->bytes, range->from, (size_t)fl_range_size(range) };
    fl_buffer_touch(read.bytes, read.size);
    if (exchange && fl_exchange_take(exchange, object, &read, &environment->cancelled))
        return FL_OK;
    fl_object_user user = { environment };
    fl_status status = fl_object_read(&user, object, &read, false, err);
    fl_object_user_rest(&user);
    if (status == FL_OK && (read.got < read.size || fl_read_saw_change(&read, object)))
        status = FL_ERR_DATA;
    if (exchange)
        fl_exchange_give(exchange, object, &read, status == FL_OK);
    return status;
}

static fl_epoch_traffic *traffic_of(fl_fetcher *self, int64_t epoch)
{
    fl_epoch_traffic *traffic = &self->traffic[(size_t)epoch % FL_COUNT_OF(self->traffic)];
    if (traffic->epoch != epoch)
        *traffic = (fl_epoch_traffic){ epoch };
    return traffic;
}

/* It lets go of the lock meanwhile. The caller is one of the range's users. */
static void read_queued(fl_fetcher *self, fl_range *range)
{
    TAILQ_REMOVE(&self->ranges.queue, range, in_line);
    self->unserved--;
    range->state = FL_RANGE_READING;
    fl_exchange *exchange = exchange_for(self, range);
    if (!range->is_unhinted)
        traffic_of(self, range->first_due.epoch)->requests++;
    pthread_mutex_unlock(&self->lock);
    fl_error cause = { "" };
    fl_status status = fetch(self->environment, range, exchange, &cause);
    pthread_mutex_lock(&self->lock);
    self->exchange_users -= exchange != NULL;
    range->state = status == FL_OK ? FL_RANGE_READY : FL_RANGE_FAILED;
    range->failure = status;
    if (status == FL_OK && !range->is_unhinted)
        traffic_of(self, range->first_due.epoch)->bytes += fl_range_size(range);
    if (status != FL_OK && status != FL_ERR_DATA)
        self->failure = cause;
    if (status != FL_OK && range->holder)
        fl_ranges_drop(&self->ranges, range);
    if (range->users > 1)
        pthread_cond_broadcast(&self->arrived);
}

static void *serve(void *argument)
{
    fl_fetcher *self = argument;
    pthread_setname_np(pthread_self(), "feedline-fetch");
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing) {
        fl_range *next = TAILQ_FIRST(&self->ranges.queue);
        if (!next) {
            pthread_cond_wait(&self->work, &self->lock);
            continue;
        }
        self->unserved++;
        next->users++;
        read_queued(self, next);
        fl_ranges_leave(&self->ranges, next);
        self->unserved--;
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* Short ranges need many requests at once. With as many long ones, the first would only come later. */
static bool needs_thread(const fl_fetcher *self, const fl_range *range)
{
    int64_t most_bytes = LEAST_IN_FLIGHT + (int64_t)IN_FLIGHT_PER_WORKER * self->environment->workers;
    return self->unserved > 0 && self->thread_count < self->most_threads &&
           self->thread_count * fl_range_size(range) < most_bytes;
}

bool fl_fetcher_start(fl_fetcher *self, fl_range *range)
{
    fl_ranges_merge(&self->ranges, range);
    if (!fl_ranges_queue(&self->ranges, range)) {
        fl_ranges_drop(&self->ranges, range);
        return false;
    }
    self->unserved++;
    if (needs_thread(self, range) &&
        fl_thread_start(&self->threads[self->thread_count], serve, self, NULL) == FL_OK) {
        self->thread_count++;
        self->unserved--;
    }
    pthread_cond_signal(&self->work);
    return true;
}

void fl_fetcher_await(fl_fetcher *self, fl_range *range)
{
    if (range->state == FL_RANGE_QUEUED)
        read_queued(self, range);
    while (range->state == FL_RANGE_READING)
        pthread_cond_wait(&self->arrived, &self->lock);
}

void fl_fetcher_drop(fl_fetcher *self, fl_range *range)
{
    self->unserved -= range->state == FL_RANGE_QUEUED;
    fl_ranges_drop(&self->ranges, range);
}

static void trim_to(fl_fetcher *self, int64_t bytes)
{
    while (self->loose.held_bytes > bytes)
        fl_fetcher_drop(self, TAILQ_FIRST(&self->loose.all));
}

void fl_fetcher_trim(fl_fetcher *self)
{
    int64_t window = self->environment->block_room;
    trim_to(self, FL_MAX(window, LOOSE_BYTES));
}

void fl_fetcher_end_scans(fl_fetcher *self)
{
    trim_to(self, 0);
    fl_buffers_shrink(&self->ranges.buffers);
    if (self->exchange && self->exchange_users == 0) {
        fl_exchange_leave(self->exchange);
        self->exchange = NULL;
        self->has_tried_exchange = false;
    }
}

fl_epoch_traffic fl_fetcher_traffic_after(fl_fetcher *self, int64_t epoch)
{
    fl_epoch_traffic sum = { 0 };
    pthread_mutex_lock(&self->lock);
    for (const fl_epoch_traffic *each = self->traffic; each < self->traffic + FL_COUNT_OF(self->traffic);
         each++) {
        sum.requests += each->epoch > epoch ? each->requests : 0;
        sum.bytes += each->epoch > epoch ? each->bytes : 0;
    }
    pthread_mutex_unlock(&self->lock);
    return sum;
}

void fl_fetcher_close(fl_fetcher *self)
{
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    pthread_cond_broadcast(&self->work);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    fl_fetcher_end_scans(self);
    pthread_cond_destroy(&self->work);
    pthread_cond_destroy(&self->arrived);
    pthread_mutex_destroy(&self->lock);
}
