/* The picture's layout: a grid of cells, each with one sample's views above its caption. */
#pragma once

#include "cli/preview/canvas.h"
#include "cli/preview/sample.h"

typedef struct cell {
    canvas views;
    char caption[CAPTION_LINES][CAPTION_BYTES];
} cell;

/* Start with { TILE }: the longest side that a sample's largest view gets, or 0 to suit the first sample. */
typedef struct grid {
    int tile;
    cell *cells;
    size_t count;
} grid;

/* The sample has at least one view. */
void grid_add(grid *all, const sample *one);

/* With 0 columns, the grid is about as wide as a screen. */
canvas grid_draw(const grid *all, int columns);

/* One view of a sample with its masks and boxes, scaled to fill `target`. */
void draw_tile(canvas target, const sample *one, int view);
