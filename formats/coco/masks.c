#include "formats/coco/masks.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Each character has five bits of a number, the lowest first. */
enum {
    FIRST_CHARACTER = '0',
    DIGIT_BITS = 5,
    GOES_ON = 1 << DIGIT_BITS,
    SIGN = GOES_ON >> 1,
    MOST_BITS = 35
};

/* A pixel's centre lies between this step and the next. */
#define CENTRE (FL_POLYGON_STEPS / 2)

int64_t fl_packed_runs_take(fl_packed_runs *runs)
{
    int64_t length = 0;
    unsigned digit = GOES_ON;
    int bits = 0;
    for (; digit & GOES_ON; bits += DIGIT_BITS) {
        if (runs->rest.next == runs->rest.end || bits == MOST_BITS)
            return -1;
        digit = (unsigned)*runs->rest.next++ - FIRST_CHARACTER;
        if (digit >= 2 * GOES_ON)
            return -1;
        length |= (int64_t)(digit % GOES_ON) << bits;
    }
    if (digit & SIGN)
        length -= INT64_C(1) << bits;
    /* From the fourth on, each is relative to the last run of its kind. */
    int64_t *earlier = &runs->earlier[runs->taken % 2];
    length += runs->taken++ > 2 ? *earlier : 0;
    return *earlier = length >= 0 && length <= UINT32_MAX ? length : -1;
}

bool fl_runs_fit(const fl_word *runs, fl_extent extent)
{
    uint64_t total = 0;
    for (uint32_t i = 1; i <= runs->count; i++)
        total += runs[i].count;
    return total == (uint64_t)(extent.height * extent.width);
}

void fl_draw_runs(const fl_word *runs, fl_extent extent, uint8_t *mask)
{
    int64_t at = 0;
    for (uint32_t i = 1; i <= runs->count; at += runs[i++].count) {
        int64_t x = at / extent.height, y = at % extent.height;
        for (uint32_t left = i % 2 == 0 ? runs[i].count : 0; left > 0; left--) {
            mask[y * extent.width + x] = 1;
            x += ++y == extent.height;
            y = y == extent.height ? 0 : y;
        }
    }
}

/* On the fine grid. It is walked in the rising direction of its longer side. */
typedef struct edge {
    bool is_steep;
    int64_t x, y, length;
    double slope;
} edge;

static edge edge_between(const fl_word *from, const fl_word *to)
{
    int64_t across = to[0].whole - from[0].whole, down = to[1].whole - from[1].whole;
    bool is_steep = llabs(down) > llabs(across);
    int64_t along = is_steep ? down : across;
    const fl_word *start = along < 0 ? to : from;
    return (edge){ is_steep, start[0].whole, start[1].whole, llabs(along),
                   along ? (double)(is_steep ? across : down) / (double)along : 0 };
}

/* Its coordinate on the shorter side, after so many steps. */
static int64_t offside(const edge *line, int64_t steps)
{
    return (int64_t)((double)(line->is_steep ? line->x : line->y) + line->slope * (double)steps + 0.5);
}

/* The fine row at which it passes between the fine columns `x` and `x` + 1. */
static int64_t crossing(const edge *line, int64_t x)
{
    if (!line->is_steep)
        return FL_MIN(offside(line, x - line->x), offside(line, x + 1 - line->x));
    int64_t before = 0, after = line->length;
    while (after - before > 1) {
        int64_t middle = (before + after) / 2;
        *((offside(line, middle) > x) == (line->slope > 0) ? &after : &before) = middle;
    }
    return line->y + before;
}

/* The first pixel whose centre is not before this step, or `limit`. */
static int64_t pixel_from(int64_t step, int64_t limit)
{
    return FL_MIN(fl_divide_up(FL_MAX(step - CENTRE, 0), FL_POLYGON_STEPS), limit);
}

static fl_box bounds_of(const fl_word *vertices, size_t count, fl_extent extent)
{
    int64_t least[2] = { INT32_MAX, INT32_MAX }, most[2] = { INT32_MIN, INT32_MIN };
    for (size_t i = 0; i < 2 * count; i++) {
        least[i % 2] = FL_MIN(least[i % 2], vertices[i].whole);
        most[i % 2] = FL_MAX(most[i % 2], vertices[i].whole);
    }
    int64_t top = pixel_from(least[1], extent.height), left = pixel_from(least[0], extent.width);
    return (fl_box){ top, left, pixel_from(most[1], extent.height) - top,
                     pixel_from(most[0], extent.width) - left };
}

/* Each edge marks the pixels from which a column changes sides, and the marks are then carried downwards. */
bool fl_draw_polygon(const fl_word *polygon, fl_extent extent, fl_arena *scratch, uint8_t *mask)
{
    const fl_word *vertices = polygon + 1;
    size_t count = polygon->count / 2;
    fl_box box = bounds_of(vertices, count, extent);
    if (box.height <= 0 || box.width <= 0)
        return true;
    uint8_t *marks = fl_arena_new(scratch, (size_t)(box.height + 1), (size_t)box.width);
    if (!marks)
        return false;
    for (size_t i = 0; i < count; i++) {
        const fl_word *from = vertices + 2 * i, *to = vertices + 2 * ((i + 1) % count);
        edge line = edge_between(from, to);
        int64_t end = pixel_from(FL_MAX(from->whole, to->whole), extent.width);
        for (int64_t x = pixel_from(FL_MIN(from->whole, to->whole), extent.width); x < end; x++) {
            int64_t y = pixel_from(crossing(&line, x * FL_POLYGON_STEPS + CENTRE), extent.height) - box.top;
            marks[FL_MIN(FL_MAX(y, 0), box.height) * box.width + x - box.left] ^= 1;
        }
    }
    for (int64_t y = 0; y < box.height; y++, marks += box.width) {
        uint8_t *restrict row = mask + (box.top + y) * extent.width + box.left, *restrict below =
                                                                                    marks + box.width;
        for (int64_t x = 0; x < box.width; x++) {
            row[x] |= marks[x];
            below[x] ^= marks[x];
        }
    }
    return true;
}
