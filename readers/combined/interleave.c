#include "readers/combined/interleave.h"

__extension__ typedef unsigned __int128 wide;

/* How many of the first `positions` go to a quota that is spread over `left`. */
static int64_t chained_share(int64_t positions, int64_t quota, int64_t left)
{
    return (int64_t)(((wide)positions * (wide)quota + (wide)left / 2) / (wide)left);
}

/* The whole part is the same for a tree. Adding a half makes all the positions give exactly the quota. */
static wide scaled(int64_t positions, uint64_t share)
{
    return (wide)(uint64_t)positions * share + (UINT64_C(1) << 63);
}

/* Gives the sum of those parts' quotas. */
static int64_t plant(fl_interleaving *self, int first, int count)
{
    if (count == 1)
        return self->quotas[first];
    int half = count / 2;
    int64_t before = plant(self, first, half), after = plant(self, first + half, count - half);
    self->shares[first + half] =
        after == 0 ? UINT64_MAX : (uint64_t)(((wide)before << 64) / (wide)(before + after));
    return before + after;
}

bool fl_interleaving_plant(fl_interleaving *self, fl_arena *arena)
{
    if ((self->shares = fl_arena_new(arena, (size_t)self->count, sizeof *self->shares)))
        plant(self, 0, self->count);
    return self->shares != NULL;
}

static int locate_in_chain(const fl_interleaving *self, int64_t *position)
{
    int64_t left = self->rows;
    for (int part = 0;; left -= self->quotas[part++]) {
        int64_t before = chained_share(*position, self->quotas[part], left);
        if (chained_share(*position + 1, self->quotas[part], left) > before) {
            *position = before;
            return part;
        }
        *position -= before;
    }
}

int fl_interleaving_locate(const fl_interleaving *self, int64_t *position)
{
    if (!self->shares)
        return locate_in_chain(self, position);
    int64_t first = 0, at = *position;
    /* By masks, since a branch would be mispredicted at every other level. */
    for (int64_t count = self->count; count > 1;) {
        int64_t half = count / 2;
        uint64_t share = self->shares[first + half];
        wide product = scaled(at, share);
        int64_t before = (int64_t)(product >> 64), goes_second = -(int64_t)((uint64_t)product <= ~share);
        at = before + (goes_second & (at - 2 * before));
        first += goes_second & half;
        count = half + (goes_second & count % 2);
    }
    *position = at;
    return (int)first;
}

static void count_in_tree(const fl_interleaving *self, int first, int count, int64_t positions,
                          int64_t *counts)
{
    if (count == 1) {
        counts[first] += positions;
        return;
    }
    int half = count / 2;
    int64_t before = (int64_t)(scaled(positions, self->shares[first + half]) >> 64);
    count_in_tree(self, first, half, before, counts);
    count_in_tree(self, first + half, count - half, positions - before, counts);
}

void fl_interleaving_count(const fl_interleaving *self, int64_t positions, int64_t *counts)
{
    if (self->shares) {
        count_in_tree(self, 0, self->count, positions, counts);
        return;
    }
    int64_t left = self->rows;
    for (int part = 0; left > 0; left -= self->quotas[part++]) {
        int64_t own = chained_share(positions, self->quotas[part], left);
        counts[part] += own;
        positions -= own;
    }
}
