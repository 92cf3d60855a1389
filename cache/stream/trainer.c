#include "cache/stream/trainer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/threads.h"
#include "cache/row_format.h"

/* Only a process that is stopped or frozen falls silent. /proc would not tell that across containers. */
static void *beat(void *object)
{
    fl_trainer *self = object;
    pthread_setname_np(pthread_self(), "feedline-beat");
    for (;;) {
        uint32_t heard = fl_bell_listen(&self->leaving);
        if (self->is_leaving)
            return NULL;
        self->seat->beats++;
        fl_bell_wait(&self->leaving, heard, FL_STREAM_TICK);
    }
}

static void leave(void *object)
{
    fl_trainer *self = object;
    self->is_leaving = true;
    fl_bell_ring(&self->leaving);
    if (self->is_beating)
        pthread_join(self->heart, NULL);
    uint32_t taken = FL_SEAT_TAKEN;
    if (self->seat && atomic_compare_exchange_strong(&self->seat->state, &taken, FL_SEAT_LEFT))
        fl_bell_ring(&self->stream.table->room);
    fl_stream_close(&self->stream);
}

static fl_status find(fl_trainer *self, double seconds, fl_error *err)
{
    int64_t deadline = fl_now() + (int64_t)(seconds * FL_SECOND);
    fl_status status;
    while ((status = fl_stream_request(&self->stream, FL_REQUEST_FIND_STREAM, self->environment, err)) ==
           FL_TIMEOUT) {
        if (self->environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        if (fl_now() >= deadline)
            return fl_fail(err, FL_ERR_CACHE,
                           "no stream is named '%s' on port %d after %g s; start it with `feedline serve`, "
                           "see `cache_admin --list_streams`, or raise `timeout`",
                           self->stream.name, self->stream.port, seconds);
        poll(NULL, 0, FL_STREAM_TICK / FL_MILLISECOND);
    }
    return status;
}

static fl_status fail_closed(const fl_trainer *self, fl_error *err)
{
    const fl_stream_table *table = self->stream.table;
    if (table->phase != FL_STREAM_CLOSED)
        return fl_fail(err, FL_ERR_CACHE,
                       "the stream '%s' has lost its producer, which was killed or crashed; serve it again",
                       self->stream.name);
    return fl_fail(err, FL_ERR_CACHE, "the stream '%s' is closed: %.*s", self->stream.name,
                   (int)sizeof table->farewell, table->farewell);
}

static bool has_description(const fl_trainer *self)
{
    return self->stream.table->phase >= FL_STREAM_GATHERING && self->stream.table->description_bytes > 0;
}

static bool has_record(const fl_trainer *self)
{
    return self->stream.table->written > self->read;
}

static fl_status await(fl_trainer *self, bool (*has_come)(const fl_trainer *), fl_error *err)
{
    fl_stream_table *table = self->stream.table;
    for (;;) {
        uint32_t heard = fl_bell_listen(&table->news);
        /* Judged first, so that a producer's last record is not missed. */
        bool is_over =
            table->phase == FL_STREAM_CLOSED || !fl_stream_is_locked(&self->stream, FL_PRODUCER_LOCK);
        if (has_come(self))
            return FL_OK;
        if (is_over)
            return fail_closed(self, err);
        if (self->environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        if (self->seat)
            self->seat->starved = self->environment->is_awaited;
        fl_bell_wait(&table->news, heard, FL_STREAM_TICK);
    }
}

fl_status fl_trainer_open(const char *name, double seconds, fl_environment *environment, fl_trainer **out,
                          fl_error *err)
{
    fl_trainer *self = *out = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->environment = environment;
    fl_status status = fl_stream_prepare(&self->stream, name, err);
    if (status == FL_OK)
        status = fl_arena_on_free(&environment->arena, leave, self, err);
    if (status == FL_OK)
        status = find(self, seconds, err);
    if (status == FL_OK)
        status = await(self, has_description, err);
    if (status != FL_OK)
        return status;
    uint64_t size = self->stream.table->description_bytes;
    status = fl_stream_map(&self->stream, size, PROT_READ, err);
    if (status != FL_OK)
        return status;
    return fl_description_decode(self->stream.ring, size, &environment->arena, &self->description, err);
}

static fl_status take_seat(fl_trainer *self, fl_error *err)
{
    fl_stream_table *table = self->stream.table;
    for (int i = 0; i < (int)table->seat_count; i++) {
        fl_seat *seat = &table->seats[i];
        uint32_t free = FL_SEAT_FREE;
        /* The lock comes first, or the producer could take this trainer for dead. */
        int number = seat->state == free ? fl_stream_lock(&self->stream, i) : EAGAIN;
        if (number == EAGAIN)
            continue;
        if (number != 0)
            return fl_fail(err, FL_ERR_CACHE, "cannot lock the stream '%s' through /proc/self/fd: %s",
                           self->stream.name, fl_strerror(number));
        seat->pid = getpid();
        if (atomic_compare_exchange_strong(&seat->state, &free, FL_SEAT_TAKEN)) {
            self->seat = seat;
            fl_bell_ring(&table->room);
            fl_status status = fl_thread_start(&self->heart, beat, self, err);
            self->is_beating = status == FL_OK;
            return status;
        }
    }
    return fl_fail(err, FL_ERR_CACHE,
                   "the stream '%s' has started, and nobody can join it now; it was served with --consumers "
                   "%" PRIu32 ", and each iterator counts as one",
                   self->stream.name, table->seat_count);
}

/* While a trainer has its seat, nothing that it has read from the ring can have been overwritten. */
static fl_status check_seated(const fl_trainer *self, fl_error *err)
{
    /* A write, since a load would let earlier reads of the ring pass it. */
    if (atomic_fetch_or(&self->seat->state, 0) == FL_SEAT_TAKEN)
        return FL_OK;
    return fl_fail(err, FL_ERR_CACHE,
                   "the stream '%s' went on without this trainer, which was stopped for %" PRId64
                   " s; to allow longer stops, serve it with a larger --timeout",
                   self->stream.name, self->stream.table->patience);
}

static fl_status await_record(fl_trainer *self, fl_error *err)
{
    fl_status status = self->seat ? check_seated(self, err) : take_seat(self, err);
    if (status != FL_OK || has_record(self))
        return status;
    status = await(self, has_record, err);
    self->seat->starved = false;
    return status;
}

fl_status fl_trainer_borrow(fl_trainer *self, fl_stream_record *record, fl_tensor *columns, fl_error *err)
{
    fl_status status = await_record(self, err);
    if (status != FL_OK)
        return status;
    *record = self->stream.table->records[self->read % FL_STREAM_RECORDS];
    status = check_seated(self, err);
    if (status == FL_OK)
        status = fl_stream_map(&self->stream, record->offset + record->size, PROT_READ, err);
    if (status != FL_OK)
        return status;
    const unsigned char *bytes = self->stream.ring + record->offset;
    if (record->status < 0)
        fl_error_set(err, "from the stream '%s': %.*s", self->stream.name, (int)record->size,
                     (const char *)bytes);
    if (record->status != FL_OK ||
        fl_row_decode(&self->description.schema, bytes, record->size, NULL, columns))
        return FL_OK;
    status = check_seated(self, err);
    return status != FL_OK
               ? status
               : fl_fail(err, FL_ERR_CACHE, "the stream '%s' is damaged; serve it again", self->stream.name);
}

fl_status fl_trainer_return(fl_trainer *self, fl_error *err)
{
    fl_status status = check_seated(self, err);
    if (status != FL_OK)
        return status;
    self->seat->read = ++self->read;
    fl_bell_ring(&self->stream.table->room);
    return FL_OK;
}
