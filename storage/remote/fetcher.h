/*
 * A plan's threads for remote reads, and the ranges that they fetch. A range that an item is known to need
 * belongs to an itinerary. Any other is loose, and stays until newer loose ones need its room.
 */
#pragma once

#include <pthread.h>

#include "storage/remote/exchange.h"
#include "storage/remote/ranges.h"

#define FL_MOST_FETCH_THREADS 512

typedef struct fl_epoch_traffic {
    int64_t epoch, requests, bytes;
} fl_epoch_traffic;

typedef struct fl_fetcher {
    fl_environment *environment;
    _Atomic int64_t waited;  /* Nanoseconds that workers have spent waiting for ranges, */
    _Atomic int64_t starved; /* and with no work, because a scout had yet to count their rows. */
    _Atomic int64_t scanned; /* Bytes of remote files whose records have been counted. */

    pthread_mutex_t lock; /* For all that follows. */
    pthread_cond_t work, arrived;
    fl_ranges ranges;
    fl_holder loose;
    fl_error failure;            /* Of the last range that failed. */
    fl_epoch_traffic traffic[4]; /* Of hinted ranges, by the epoch that first needs them. */

    fl_exchange *exchange;
    int exchange_users;
    bool has_tried_exchange;

    int64_t unserved; /* Ranges queued, less the threads that are free to take one. */
    int thread_count, most_threads;
    bool is_closing;
    pthread_t threads[FL_MOST_FETCH_THREADS];
} fl_fetcher;

/* It starts no thread until a range is queued. */
void fl_fetcher_init(fl_fetcher *self, fl_environment *environment);

/* The environment has been cancelled, and the fetcher has no itinerary. */
void fl_fetcher_close(fl_fetcher *self);

/* What has been fetched so far for epochs after this one. */
fl_epoch_traffic fl_fetcher_traffic_after(fl_fetcher *self, int64_t epoch);

/* The rest are called with the lock. */

/* Merge a wanted range with its neighbours, and have it fetched. When memory runs out, it is dropped. */
bool fl_fetcher_start(fl_fetcher *self, fl_range *range);

/* Until a range that has been started, and of which the caller is a user, is ready or has failed. */
void fl_fetcher_await(fl_fetcher *self, fl_range *range);

void fl_fetcher_drop(fl_fetcher *self, fl_range *range);

/* Drop the oldest loose ranges that there is no room for. */
void fl_fetcher_trim(fl_fetcher *self);

/* Counting has ended, so free what was kept for it. */
void fl_fetcher_end_scans(fl_fetcher *self);
