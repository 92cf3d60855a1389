#include "cache_server/streams.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "cache/stream/seats.h"
#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/log.h"

static uint64_t reserved_bytes(const stream *item)
{
    return round_to_pages(sizeof *item->table) + item->ring_bytes;
}

/* A name is free again once its producer has finished or gone, though trainers may still be reading. */
static stream *named(const server *self, const char *name)
{
    for (size_t i = 0; i < self->stream_count; i++) {
        stream *item = self->streams[i];
        if (item->producer && item->table->phase != FL_STREAM_CLOSED && strcmp(item->name, name) == 0)
            return item;
    }
    return NULL;
}

static const char *requested_name(connection *peer)
{
    peer->body.name[sizeof peer->body.name - 1] = '\0';
    return peer->body.name;
}

static void free_stream(server *self, stream *item)
{
    if (item->table)
        munmap(item->table, sizeof *item->table);
    chores_add(&self->closer, item->table_fd);
    chores_add(&self->closer, item->ring_fd);
    free(item);
}

/* Returns 0 or an errno value. */
static int make_table(stream *item)
{
    int number = make_memory("feedline-stream", &item->table_fd);
    if (number == 0)
        number = make_memory("feedline-ring", &item->ring_fd);
    if (number == 0)
        number = fl_reserve_at(item->table_fd, sizeof *item->table, 0);
    if (number != 0)
        return number;
    void *table = mmap(NULL, sizeof *item->table, PROT_READ, MAP_SHARED, item->table_fd, 0);
    item->table = table == MAP_FAILED ? NULL : table;
    return item->table ? 0 : errno;
}

/* The last connection to go frees the stream's memory. */
static void detach(connection *peer)
{
    server *self = peer->server;
    stream *item = peer->stream;
    if (item->producer == peer) {
        log_write(LOG_INFO, "process %d no longer serves the stream '%s'", peer->pid, item->name);
        item->producer = NULL;
    }
    if (--item->connections > 0)
        return;
    size_t place = 0;
    while (self->streams[place] != item)
        place++;
    memmove(&self->streams[place], &self->streams[place + 1],
            (--self->stream_count - place) * sizeof(stream *));
    self->stream_bytes -= reserved_bytes(item);
    budget_note_freed(self, FL_TIER_MEMORY, reserved_bytes(item));
    free_stream(self, item);
    budget_reconsider(self);
}

static void attach(connection *peer, stream *item)
{
    peer->stream = item;
    item->connections++;
    connection_become_client(peer, detach);
    connection_reply(peer, FL_REPLY_DONE, NULL, 0);
}

static void add_stream(connection *peer, const char *name)
{
    server *self = peer->server;
    stream *item = malloc(sizeof *item);
    if (!item)
        return;
    *item = (stream){ .producer = peer, .pid = peer->pid, .table_fd = -1, .ring_fd = -1 };
    memcpy(item->name, name, sizeof item->name);
    int number = make_table(item);
    if (number != 0) {
        free_stream(self, item);
        connection_refuse(peer, FL_REPLY_NO_ROOM, "the cache server cannot make a stream: %s",
                          fl_strerror(number));
        return;
    }
    self->streams[self->stream_count++] = item;
    self->stream_bytes += reserved_bytes(item);
    budget_note_reserved(self, FL_TIER_MEMORY, reserved_bytes(item));
    log_write(LOG_INFO, "process %d serves the stream '%s'", peer->pid, name);
    attach(peer, item);
}

void stream_create(connection *peer)
{
    server *self = peer->server;
    const char *name = requested_name(peer);
    const stream *namesake = named(self, name);
    fl_error refusal;
    if (namesake)
        connection_refuse(peer, FL_REPLY_REFUSED,
                          "process %d already serves a stream named '%s'; end it, or choose another name",
                          namesake->pid, name);
    else if (self->stream_count == FL_MAX_STREAMS)
        connection_refuse(peer, FL_REPLY_NO_ROOM,
                          "the cache server has its limit of %d streams; end some, or use another port",
                          FL_MAX_STREAMS);
    else if (!budget_admit_stream(self, round_to_pages(sizeof(fl_stream_table)), &refusal))
        connection_refuse(peer, FL_REPLY_NO_ROOM, "the stream '%s' does not fit: %s", name, refusal.message);
    else
        add_stream(peer, name);
}

void stream_find(connection *peer)
{
    stream *item = named(peer->server, requested_name(peer));
    if (item && item->table->phase != FL_STREAM_NEW)
        attach(peer, item);
    else
        connection_reply(peer, FL_REPLY_NOT_FOUND, NULL, 0);
}

static bool extend_ring(server *self, stream *item, uint64_t bytes, fl_error *refusal)
{
    int number = bytes ? fl_reserve_at(item->ring_fd, bytes, item->ring_bytes) : 0;
    if (number != 0) {
        fl_error_set(refusal, "cannot reserve %s: %s", fl_size_text(bytes).text, fl_strerror(number));
        return false;
    }
    item->ring_bytes += bytes;
    self->stream_bytes += bytes;
    budget_note_reserved(self, FL_TIER_MEMORY, bytes);
    return true;
}

static uint64_t shortfall(const stream *item, uint64_t size)
{
    return round_to_pages(FL_MAX(size, item->ring_bytes)) - item->ring_bytes;
}

/* Idle caches make way for what the ring must have, and not for what it would like. */
void stream_grow(connection *peer)
{
    server *self = peer->server;
    stream *item = peer->stream;
    const fl_ring_request *request = &peer->body.ring;
    if (item->producer != peer || request->least > request->wanted || request->wanted > FL_MAX_RING_BYTES)
        return;
    fl_error refusal;
    uint64_t need = shortfall(item, request->least), wish = shortfall(item, request->wanted);
    uint64_t room = budget_room_for_stream(self, need, &refusal);
    if (room >= need && extend_ring(self, item, FL_MIN(room, wish), &refusal))
        connection_reply(peer, FL_REPLY_DONE, &item->ring_bytes, sizeof item->ring_bytes);
    else
        connection_refuse(peer, FL_REPLY_NO_ROOM, "a batch of %s does not fit in the stream '%s': %s",
                          fl_size_text(request->least).text, item->name, refusal.message);
}

void stream_describe(const stream *item, fl_stream_report *line)
{
    const fl_stream_table *table = item->table;
    uint32_t phase = table->phase;
    int seated = fl_seats_count(table, FL_SEAT_TAKEN),
        connected = item->connections - (item->producer != NULL);
    *line = (fl_stream_report){
        .pid = (uint64_t)item->pid,
        .phase = item->producer ? FL_MIN(phase, FL_STREAM_CLOSED) : FL_STREAM_CLOSED,
        .consumers = table->seat_count,
        /* A dead trainer keeps its seat until the producer has to wait for it. */
        .attached = (uint64_t)FL_MIN(seated, connected),
        .epochs = table->epochs,
        .batches = table->batches,
        .memory_bytes = reserved_bytes(item),
    };
    fl_escape(line->name, sizeof line->name, item->name);
}
