/* The producer's watch over its trainers: who has come, who has died, and who holds up the others. */
#pragma once

#include "cache/stream/handle.h"
#include "model/environment.h"

typedef struct fl_heartbeat {
    uint32_t beats;
    bool was_named;  /* In a warning that it is slow. */
    int64_t silence; /* How long the others have waited for it since its last beat. */
} fl_heartbeat;

/* Start with { STREAM, ENVIRONMENT }. The environment gets a warning for each trainer dropped. */
typedef struct fl_seat_watch {
    fl_stream_handle *stream;
    fl_environment *environment;
    int64_t last_round;
    int64_t waited; /* Nanoseconds for which a trainer has had nothing to read because of a slower one. */
    bool server_is_gone, has_said_waiting;
    fl_heartbeat heartbeats[FL_MAX_SEATS];
} fl_seat_watch;

int fl_seats_count(const fl_stream_table *table, fl_seat_state state);

/* The first record that some trainer has yet to read; UINT64_MAX if no trainer is left. */
uint64_t fl_seats_oldest(const fl_stream_table *table);

/* One round of the wait for trainers to attach. True once there is nobody left to wait for. */
bool fl_seats_gather(fl_seat_watch *watch);

/* One round of the wait for record `oldest` to be read. It drops the dead, and those who stay stopped. */
void fl_seats_police(fl_seat_watch *watch, uint64_t oldest);

/* Warn, the first time, that the stream goes on without its server. */
void fl_seats_lose_server(fl_seat_watch *watch);
