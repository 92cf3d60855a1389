/* One process's hold on a stream: its connection, its mappings and its lock. */
#pragma once

#include "cache/connection.h"

/* How long a wait lasts before the waiter looks for a dead peer or a cancellation. */
#define FL_STREAM_TICK (50 * FL_MILLISECOND)

typedef struct fl_stream_link {
    char name[FL_LABEL_BYTES];
    int port;
    int socket; /* While it is open, the server counts the stream's memory. */
    int table_fd, ring_fd;
    fl_stream_table *table;
    void *lock_holder;
    unsigned char *ring;
    size_t mapped;
} fl_stream_link;

FL_NODISCARD fl_status fl_stream_check_name(const char *name, fl_error *err);

/* Check the name and choose the port. Whatever the result, the link can then be closed. */
FL_NODISCARD fl_status fl_link_prepare(fl_stream_link *link, const char *name, fl_error *err);

/* Map the table that a reply from the server carries, or fail with the reply's refusal. */
FL_NODISCARD fl_status fl_link_accept(fl_stream_link *link, fl_reply *reply, fl_error *err);

/* Map at least this much of the ring, which may move. */
FL_NODISCARD fl_status fl_link_map(fl_stream_link *link, uint64_t size, int protection, fl_error *err);

/* Returns 0, or an errno value: EAGAIN if another link has it. It replaces the link's last lock. */
int fl_link_lock(fl_stream_link *link, int byte);

/* Whether a link, in any process, has this lock. */
bool fl_link_is_locked(const fl_stream_link *link, int byte);

void fl_link_close(fl_stream_link *link);

/* Call it, look once more at what is awaited, and then pass its result to fl_bell_wait(). */
uint32_t fl_bell_listen(fl_bell *bell);
void fl_bell_wait(fl_bell *bell, uint32_t heard, int64_t nanoseconds);
void fl_bell_ring(fl_bell *bell);
