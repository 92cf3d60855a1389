/*
 * The bytes that a segment's coming items need. Its scout hints at them far ahead, which costs no memory yet.
 * They are fetched in the order of their first use, once their neighbours have been hinted too, and they stay
 * until the last item that needs them is done.
 */
#pragma once

#include "storage/remote/fetcher.h"

/* For one thread. It must not move. */
typedef struct fl_itinerary {
    fl_fetcher *fetcher;
    fl_holder ranges;
    fl_place item; /* That is being hinted at. */
} fl_itinerary;

void fl_itinerary_init(fl_itinerary *self, fl_fetcher *fetcher);

/* Forget all hints. */
void fl_itinerary_clear(fl_itinerary *self);

/* Until the next call, this thread's hints are for that item. `self` is NULL to end that. */
void fl_itinerary_enter(fl_itinerary *self, fl_place item);

/* The one that this thread has entered, or NULL. */
fl_itinerary *fl_current_itinerary(void);

void fl_itinerary_add(fl_itinerary *self, const fl_object *object, uint64_t offset, uint64_t size);

typedef struct fl_backlog {
    bool is_empty, is_full; /* While it is full, more hints are of no use. */
    fl_place first_due;
} fl_backlog;

/*
 * Drop what only the items before `done` needed, and start what there is room for. The items before `ripe`
 * need not wait for more hints. Tells of the ranges that are still to be started.
 */
fl_backlog fl_itinerary_advance(fl_itinerary *self, fl_place done, fl_place ripe);
