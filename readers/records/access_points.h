/*
 * Places from which a compressed file can be inflated: one for each chunk but the first. They are too large
 * to hold for a big dataset, so they are kept beside the index and read when needed. Any may be missing.
 */
#pragma once

#include <pthread.h>

#include "readers/records/index_store.h"

typedef struct fl_access_point {
    uint64_t checksum; /* Of the rest, and of whose point it is. */
    uint64_t lead;     /* Inflated bytes between the bookmark and the chunk. */
    fl_bookmark bookmark;
} fl_access_point;

/* Thread-safe. */
typedef struct fl_access_points {
    const fl_user_cache *store;
    fl_hash format;

    /* When the store cannot be written, every `spacing`th point stays in memory, up to a limit. */
    int64_t spacing;
    pthread_mutex_t lock;
    struct fl_held_point *held;
    int held_count;
} fl_access_points;

void fl_access_points_init(fl_access_points *points, const fl_user_cache *store, uint64_t compressed_bytes);
void fl_access_points_free(fl_access_points *points);

void fl_access_points_put(fl_access_points *points, const fl_record_file *file, int64_t chunk,
                          fl_access_point *point);

/* The last point there is for a chunk in (`after`, `chunk`]. Gives that chunk's number, or else `after`. */
int64_t fl_access_points_find(fl_access_points *points, const fl_record_file *file, int64_t after,
                              int64_t chunk, fl_access_point *point);
