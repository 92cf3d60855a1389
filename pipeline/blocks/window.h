/* A window is the blocks that an order reads from at once, end to end. */
#pragma once

#include "base/random.h"
#include "pipeline/stages/part.h"

/* Where blocks are large, a window has this many all the same, */
#define FL_FEWEST_WINDOW_BLOCKS 8
/* as far as they fit in this. */
#define FL_MOST_WINDOW_BYTES (INT64_C(512) << 20)

#define FL_ROUND_ROWS 256

/*
 * Which of a window's rows comes at `position`. Each round takes rows at even steps, and so from every block
 * in proportion, in a random order. The caller permutes each block's rows too.
 */
static inline int64_t fl_window_draw(uint64_t key, int64_t rows, int64_t position)
{
    int64_t rounds = fl_divide_up(rows, FL_ROUND_ROWS), round = fl_part_number(rows, rounds, position, true);
    fl_part part = fl_part_of(rows, rounds, round, true);
    return round + rounds * fl_permute(fl_key(key, (uint64_t)round), part.rows, position - part.first);
}

/* The memory for a window. Workers that lag are still in the one before. */
static inline int64_t fl_window_room(int64_t bytes, int64_t block_bytes)
{
    return bytes + FL_MAX(bytes / 8, FL_MIN(2 * block_bytes, bytes));
}
