#include "cache/stream/seats.h"

#include <inttypes.h>
#include <poll.h>

/* Starting a trainer takes much longer than any of its steps. */
#define START_PATIENCE_FACTOR 20

int fl_seats_count(const fl_stream_table *table, fl_seat_state state)
{
    int count = 0;
    for (uint32_t i = 0; i < FL_MIN(table->seat_count, FL_MAX_SEATS); i++)
        count += table->seats[i].state == state;
    return count;
}

uint64_t fl_seats_oldest(const fl_stream_table *table)
{
    uint64_t oldest = UINT64_MAX;
    for (const fl_seat *seat = table->seats; seat < table->seats + table->seat_count; seat++) {
        uint64_t read = seat->read;
        if (seat->state == FL_SEAT_TAKEN)
            oldest = FL_MIN(oldest, read);
    }
    return oldest;
}

static bool change_seat(fl_seat *seat, uint32_t from, fl_seat_state to)
{
    return atomic_compare_exchange_strong(&seat->state, &from, to);
}

/* Gives the seconds waited. A round adds two ticks at most, so time spent suspended does not count. */
static int64_t count_round(fl_seat_watch *watch, bool counts)
{
    int64_t now = fl_now();
    watch->waited = counts ? watch->waited + FL_MIN(now - watch->last_round, 2 * FL_STREAM_TICK) : 0;
    watch->last_round = now;
    return watch->waited / FL_SECOND;
}

void fl_seats_lose_server(fl_seat_watch *watch)
{
    if (!watch->server_is_gone)
        fl_warn(watch->environment,
                "the cache server on port %d has gone; the stream '%s' carries on with the trainers it has",
                watch->stream->port, watch->stream->name);
    watch->server_is_gone = true;
}

static void drop_if_dead(fl_seat_watch *watch, int number)
{
    fl_seat *seat = &watch->stream->table->seats[number];
    if (seat->state == FL_SEAT_TAKEN && !fl_stream_is_locked(watch->stream, number) &&
        change_seat(seat, FL_SEAT_TAKEN, FL_SEAT_DEAD))
        fl_warn(watch->environment, "the trainer in process %d has died, and the stream '%s' drops it",
                seat->pid, watch->stream->name);
}

bool fl_seats_gather(fl_seat_watch *watch)
{
    fl_stream_table *table = watch->stream->table;
    int seats = (int)table->seat_count, missing = fl_seats_count(table, FL_SEAT_FREE);
    if (missing == 0)
        return true;
    if (poll(&(struct pollfd){ .fd = watch->stream->socket, .events = POLLRDHUP }, 1, 0) > 0)
        fl_seats_lose_server(watch);
    int64_t seconds = count_round(watch, missing < seats);
    if (seconds >= table->patience && !watch->has_said_waiting) {
        watch->has_said_waiting = true;
        fl_warn(watch->environment, "the stream '%s' is still waiting for %d of its %d trainers",
                watch->stream->name, missing, seats);
    }
    if (!watch->server_is_gone && seconds < START_PATIENCE_FACTOR * table->patience)
        return false;
    missing = 0;
    for (int i = 0; i < seats; i++)
        missing += change_seat(&table->seats[i], FL_SEAT_FREE, FL_SEAT_UNUSED);
    if (missing > 0 && missing < seats)
        fl_warn(watch->environment, "the stream '%s' starts without %d of its %d trainers",
                watch->stream->name, missing, seats);
    return true;
}

/* Trainers that all pause together, as for validation, hold up nobody. */
static bool one_is_starved(const fl_stream_table *table)
{
    for (const fl_seat *seat = table->seats; seat < table->seats + table->seat_count; seat++)
        if (seat->state == FL_SEAT_TAKEN && seat->starved && seat->read == table->written)
            return true;
    return false;
}

/* `round` is how much longer the others have now waited for this trainer. */
static void judge(fl_seat_watch *watch, int number, int64_t round)
{
    fl_stream_table *table = watch->stream->table;
    fl_seat *seat = &table->seats[number];
    fl_heartbeat *known = &watch->heartbeats[number];
    uint32_t beats = seat->beats;
    known->silence = beats == known->beats ? FL_MIN(known->silence + round, watch->waited) : 0;
    known->beats = beats;
    if (known->silence / FL_SECOND >= table->patience) {
        if (change_seat(seat, FL_SEAT_TAKEN, FL_SEAT_STALLED))
            fl_warn(watch->environment,
                    "the trainer in process %d is stopped and has kept the others waiting for %" PRId64
                    " s, so the stream '%s' drops it; to allow longer stops, raise --timeout",
                    seat->pid, table->patience, watch->stream->name);
    } else if (known->silence == 0 && watch->waited / FL_SECOND >= table->patience && !known->was_named &&
               seat->state == FL_SEAT_TAKEN) {
        known->was_named = true;
        fl_warn(watch->environment,
                "the stream '%s' is waiting for the trainer in process %d, which runs but does not read",
                watch->stream->name, seat->pid);
    }
}

void fl_seats_police(fl_seat_watch *watch, uint64_t oldest)
{
    fl_stream_table *table = watch->stream->table;
    int64_t before = watch->waited;
    count_round(watch, one_is_starved(table));
    for (int i = 0; i < (int)table->seat_count; i++) {
        if (table->seats[i].read == oldest) {
            drop_if_dead(watch, i);
            judge(watch, i, FL_MAX(watch->waited - before, 0));
        }
    }
}
