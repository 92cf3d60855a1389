/* Spreading each part's quota of rows evenly over the positions of an epoch, with no table of them. */
#pragma once

#include "base/arena.h"
#include "base/numbers.h"

/* Up to here a chain is as quick as a tree. */
#define FL_MOST_CHAINED_PARTS 16

typedef struct fl_interleaving {
    int count;
    const int64_t *quotas;
    int64_t rows; /* Their sum. */
    /*
     * In a chain, which has none of these, each part is spread over the positions that those before it leave.
     * A tree halves the parts again and again. For the part that starts a second half, this is the first
     * half's share of their positions, in units of 2^-64.
     */
    uint64_t *shares;
} fl_interleaving;

/* Make a tree of a chain. False when memory runs out. */
bool fl_interleaving_plant(fl_interleaving *self, fl_arena *arena);

/* The part that has this position, which becomes the number of its earlier ones. */
int fl_interleaving_locate(const fl_interleaving *self, int64_t *position);

/* Add to each part's count how many of the first positions it has. */
void fl_interleaving_count(const fl_interleaving *self, int64_t positions, int64_t *counts);
