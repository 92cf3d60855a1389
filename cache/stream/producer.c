#include "cache/stream/producer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "cache/row_format.h"

enum {
    RECORDS_AHEAD = 3, /* Each trainer has its own prefetch too, so the ring only has to bridge a copy. */
    SMALLEST_RING = 1 << 20
};

fl_status fl_producer_open(fl_producer *self, const char *name, int trainers, int64_t patience,
                           fl_environment *environment, fl_error *err)
{
    *self = (fl_producer){ .watch = { &self->stream, environment } };
    fl_stream_handle *stream = &self->stream;
    fl_status status = fl_stream_prepare(stream, name, err);
    if (status == FL_OK)
        status = fl_stream_request(stream, FL_REQUEST_CREATE_STREAM, environment, err);
    if (status != FL_OK)
        return status;
    int number = fl_stream_lock(stream, FL_PRODUCER_LOCK);
    if (number != 0)
        return fl_fail(err, FL_ERR_CACHE, "cannot lock the stream '%s' through /proc/self/fd: %s", name,
                       fl_strerror(number));
    stream->table->seat_count = (uint32_t)trainers;
    stream->table->patience = patience;
    stream->table->phase = FL_STREAM_PLANNING;
    return FL_OK;
}

/* If the server has gone, the producer reserves the memory itself, so that its trainers can go on. */
static fl_status grow_alone(fl_producer *self, uint64_t size, fl_error *err)
{
    fl_seats_lose_server(&self->watch);
    int number = size > self->capacity ? fl_reserve_at(self->stream.ring_fd, size, 0) : 0;
    if (number != 0)
        return fl_fail(err, FL_ERR_NO_MEMORY, "cannot reserve %s for the stream '%s': %s",
                       fl_size_text(size).text, self->stream.name, fl_strerror(number));
    self->capacity = FL_MAX(self->capacity, size);
    return FL_OK;
}

static fl_status grow(fl_producer *self, fl_ring_request request, fl_error *err)
{
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, &self->watch.environment->cancelled);
    fl_reply reply = { 0 };
    int number = self->watch.server_is_gone ? ECONNRESET
                                            : fl_call_server(self->stream.socket, FL_REQUEST_GROW_RING,
                                                             &request, sizeof request, deadline, &reply);
    fl_status status = FL_OK;
    if (number == ECANCELED)
        status = fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    else if (number != 0)
        status = grow_alone(self, request.least, err);
    else if (reply.kind != FL_REPLY_DONE || reply.size != sizeof self->capacity)
        status = fl_fail(err, FL_ERR_CACHE, "%s", (const char *)reply.body);
    else
        memcpy(&self->capacity, reply.body, sizeof self->capacity);
    fl_reply_free(&reply);
    return status == FL_OK ? fl_stream_map(&self->stream, self->capacity, PROT_READ | PROT_WRITE, err)
                           : status;
}

fl_status fl_producer_describe(fl_producer *self, const fl_stream_description *description,
                               fl_environment *environment, fl_error *err)
{
    self->watch.environment = environment;
    size_t size = fl_description_encode(description, NULL);
    fl_status status = grow(self, (fl_ring_request){ size, size }, err);
    if (status != FL_OK)
        return status;
    fl_stream_table *table = self->stream.table;
    self->schema = description->schema;
    self->head = table->description_bytes = fl_description_encode(description, self->stream.ring);
    table->phase = FL_STREAM_GATHERING;
    fl_bell_ring(&table->news);
    return FL_OK;
}

static fl_status grow_for(fl_producer *self, uint64_t size, fl_error *err)
{
    uint64_t start = self->stream.table->description_bytes;
    if (size <= self->planned_for && start + size <= self->capacity)
        return FL_OK;
    self->planned_for = size + size / 4;
    return grow(self, (fl_ring_request){ start + size, start + FL_MAX(RECORDS_AHEAD * size, SMALLEST_RING) },
                err);
}

/* The unread records lie one after another from the oldest to the head, wrapping once at most. 0: no room. */
static uint64_t find_room(const fl_producer *self, uint64_t oldest, uint64_t size)
{
    const fl_stream_table *table = self->stream.table;
    uint64_t start = table->description_bytes, unread = table->written - oldest;
    if (unread == 0)
        return start;
    if (unread >= FL_STREAM_RECORDS)
        return 0;
    uint64_t tail = table->records[oldest % FL_STREAM_RECORDS].offset;
    bool has_wrapped = self->head <= tail;
    if (self->head + size <= (has_wrapped ? tail : self->capacity))
        return self->head;
    return !has_wrapped && start + size <= tail ? start : 0;
}

static fl_status fail_deserted(const fl_producer *self, fl_error *err)
{
    const fl_stream_handle *stream = &self->stream;
    if (fl_seats_count(stream->table, FL_SEAT_LEFT) > 0)
        return fl_fail(err, FL_ERR_CANCELLED, "every trainer has left the stream '%s'", stream->name);
    if (fl_seats_count(stream->table, FL_SEAT_UNUSED) == (int)stream->table->seat_count)
        return fl_fail(err, FL_ERR_CACHE, "no trainer can find the stream '%s' now; serve it again",
                       stream->name);
    return fl_fail(err, FL_ERR_CACHE, "every trainer of the stream '%s' has died or stalled", stream->name);
}

/* FL_TIMEOUT if the producer has to wait. */
static fl_status look_for_room(fl_producer *self, uint64_t size, uint64_t *offset, fl_error *err)
{
    fl_stream_table *table = self->stream.table;
    if (table->phase == FL_STREAM_GATHERING) {
        if (!fl_seats_gather(&self->watch))
            return FL_TIMEOUT;
        table->phase = FL_STREAM_RUNNING;
        self->watch.waited = 0;
    }
    uint64_t oldest = fl_seats_oldest(table);
    if (oldest == UINT64_MAX)
        return fail_deserted(self, err);
    if (oldest != self->awaited)
        self->watch.waited = 0;
    self->awaited = oldest;
    *offset = find_room(self, oldest, size);
    return *offset ? FL_OK : FL_TIMEOUT;
}

static fl_status await_room(fl_producer *self, uint64_t size, int64_t nanoseconds, uint64_t *offset,
                            fl_error *err)
{
    fl_stream_table *table = self->stream.table;
    fl_status status = look_for_room(self, size, offset, err);
    if (status != FL_TIMEOUT)
        return status;
    uint32_t heard = fl_bell_listen(&table->room);
    if (table->phase == FL_STREAM_RUNNING)
        fl_seats_police(&self->watch, self->awaited);
    status = look_for_room(self, size, offset, err);
    if (status == FL_TIMEOUT && nanoseconds > 0)
        fl_bell_wait(&table->room, heard, FL_MIN(nanoseconds, FL_STREAM_TICK));
    return status;
}

fl_status fl_producer_offer(fl_producer *self, const fl_stream_item *item, int64_t nanoseconds, fl_error *err)
{
    if (self->stream.table->phase == FL_STREAM_CLOSED)
        return fl_fail(err, FL_ERR_CACHE, "the stream '%s' is closed: %s", self->stream.name,
                       self->stream.table->farewell);
    const char *text = item->status < 0 ? item->message : "";
    size_t size = item->status == FL_OK ? fl_row_encoded_size(&self->schema, item->row) : strlen(text) + 1;
    if (size == SIZE_MAX)
        return fl_fail(err, FL_ERR_JOB, "a batch does not have the types that the job's stages declare");
    uint64_t span = fl_round_up(size, FL_ALIGNMENT), offset = 0;
    fl_status status = grow_for(self, span, err);
    if (status == FL_OK)
        status = await_room(self, span, nanoseconds, &offset, err);
    if (status != FL_OK)
        return status;
    if (item->status == FL_OK)
        fl_row_encode(&self->schema, item->row, -1, self->stream.ring + offset, size);
    else
        memcpy(self->stream.ring + offset, text, size);
    fl_stream_table *table = self->stream.table;
    table->records[table->written % FL_STREAM_RECORDS] =
        (fl_stream_record){ offset, size, item->status, item->status == FL_OK ? item->row->samples : 0,
                            item->bad_rows };
    self->head = offset + span;
    table->written++;
    if (item->status >= 0)
        atomic_fetch_add_explicit(item->status == FL_OK ? &table->batches : &table->epochs, 1,
                                  memory_order_relaxed);
    fl_bell_ring(&table->news);
    return FL_OK;
}

void fl_producer_finish(fl_producer *self, const char *format, ...)
{
    fl_stream_table *table = self->stream.table;
    if (!table || table->phase == FL_STREAM_CLOSED)
        return;
    fl_error text;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(&text, format, arguments);
    va_end(arguments);
    memcpy(table->farewell, text.message, strlen(text.message) + 1);
    table->phase = FL_STREAM_CLOSED;
    fl_bell_ring(&table->news);
}

void fl_producer_close(fl_producer *self)
{
    fl_producer_finish(self, "its producer stopped early");
    fl_stream_close(&self->stream);
}
