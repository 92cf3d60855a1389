/* COCO's polygons and run lengths as masks, with the very pixels of pycocotools. */
#pragma once

#include "formats/instances.h"
#include "formats/protobuf.h"

#define FL_FARTHEST_VERTEX (2.0 * FL_MAX_IMAGE_SIDE)
#define FL_POLYGON_STEPS 5

/* Polygons are drawn on a grid of that many steps to a pixel, so nothing finer need be kept. */
static inline int32_t fl_polygon_coordinate(double pixels)
{
    return (int32_t)(FL_POLYGON_STEPS * pixels + 0.5);
}

/* Run lengths that are packed into text. Start with { TEXT }. */
typedef struct fl_packed_runs {
    fl_span rest;
    int64_t taken, earlier[2];
} fl_packed_runs;

/* While there is text left. Negative if it is malformed. */
int64_t fl_packed_runs_take(fl_packed_runs *runs);

/* Whether the list covers an image of this size exactly. */
bool fl_runs_fit(const fl_word *runs, fl_extent extent);

/* Each sets the pixels of one list to 1, and leaves the others. The runs must fit. False without memory. */
void fl_draw_runs(const fl_word *runs, fl_extent extent, uint8_t *mask);
bool fl_draw_polygon(const fl_word *polygon, fl_extent extent, fl_arena *scratch, uint8_t *mask);
