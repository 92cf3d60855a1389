/* One process's hold on a stream: its connection, its mappings and its lock. */
#pragma once

#include "cache/connection.h"
#include "model/environment.h"

/* How long a wait lasts before the waiter looks for a dead peer or a cancellation. */
#define FL_STREAM_TICK (50 * FL_MILLISECOND)

typedef struct fl_stream_handle {
    char name[FL_LABEL_BYTES];
    int port;
    int socket; /* While it is open, the server counts the stream's memory. */
    int table_fd, ring_fd;
    fl_stream_table *table;
    void *lock_holder;
    unsigned char *ring;
    size_t mapped;
} fl_stream_handle;

FL_NODISCARD fl_status fl_stream_check_name(const char *name, fl_error *err);

/* Check the name and choose the port. Whatever the result, the handle can then be closed. */
FL_NODISCARD fl_status fl_stream_prepare(fl_stream_handle *stream, const char *name, fl_error *err);

/*
 * Have the server create the stream or find it, and map its table. Creating starts the server if none runs.
 * FL_TIMEOUT if there is no server or no such stream to find, and the call may then be repeated.
 */
FL_NODISCARD fl_status fl_stream_request(fl_stream_handle *stream, fl_request_kind kind,
                                         fl_environment *environment, fl_error *err);

/* Map at least this much of the ring, which may move. */
FL_NODISCARD fl_status fl_stream_map(fl_stream_handle *stream, uint64_t size, int protection, fl_error *err);

/* Returns 0, or an errno value: EAGAIN if another handle has it. It replaces the handle's last lock. */
int fl_stream_lock(fl_stream_handle *stream, int byte);

/* Whether a handle, in any process, has this lock. */
bool fl_stream_is_locked(const fl_stream_handle *stream, int byte);

void fl_stream_close(fl_stream_handle *stream);

/* To miss no ring: listen, check the awaited condition once more, and then wait with what listening gave. */
uint32_t fl_bell_listen(fl_bell *bell);
void fl_bell_wait(fl_bell *bell, uint32_t heard, int64_t nanoseconds);
void fl_bell_ring(fl_bell *bell);
