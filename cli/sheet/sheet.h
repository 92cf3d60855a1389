/* A contact sheet: a grid of cells, each with one sample's views above its caption. */
#pragma once

#include "cli/sheet/canvas.h"
#include "cli/sheet/sample.h"

typedef struct cell {
    canvas views;
    char caption[CAPTION_LINES][CAPTION_BYTES];
} cell;

/* Start with { TILE }: the longest side that a sample's largest view gets, or 0 to suit the first sample. */
typedef struct sheet {
    int tile;
    cell *cells;
    size_t count;
} sheet;

/* The sample has at least one view. */
void sheet_add(sheet *all, const sample *one);

/* Free the canvas's `pixels` afterwards. With 0 columns, the sheet is about as wide as a screen. */
canvas sheet_draw(const sheet *all, int columns);
void sheet_free(sheet *all);
