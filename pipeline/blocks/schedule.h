/* Which pieces of a source each window of an epoch has. Workers look rows up in it without a lock. */
#pragma once

#include "base/arena.h"
#include "model/row.h"

/* A block, or a run of its rows. */
typedef struct fl_piece {
    int64_t first, rows, bytes;
} fl_piece;

typedef struct fl_schedule_request {
    const fl_piece *pieces; /* In the order in which they are stored. Borrowed. */
    int64_t count, rows;
    int64_t lanes, lane_windows; /* At most as many lanes as rows. */
    bool counts_rows;            /* A lane's windows are made equal in rows, and not in bytes. */
} fl_schedule_request;

typedef struct fl_schedule fl_schedule;

/* NULL when memory runs out. */
fl_schedule *fl_schedule_create(fl_schedule_request request, fl_arena *arena);

/* The row at a position, in its piece's numbers. `key` is the epoch's. From any thread. */
int64_t fl_schedule_row(fl_schedule *self, uint64_t key, fl_place position);
