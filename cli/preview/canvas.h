/* An RGB picture to draw on. Whatever falls outside it is left out. */
#pragma once

#include "cli/cli.h"

typedef struct colour {
    uint8_t rgb[3];
} colour;

typedef struct rectangle {
    int left, top, width, height;
} rectangle;

/* A window on the pixels. */
typedef struct canvas {
    colour *pixels;
    int width, height, stride;
} canvas;

canvas canvas_create(int width, int height, colour background);

/* `area` lies inside the canvas. */
canvas canvas_part(canvas whole, rectangle area);

void canvas_blend(canvas target, int x, int y, colour paint, double opacity);
void canvas_fill(canvas target, rectangle area, colour paint);
bool canvas_write_png(canvas whole, FILE *file);

/* Far apart for neighbouring numbers. */
colour colour_of_class(int64_t label);

enum {
    LETTER_WIDTH = 7,
    LINE_HEIGHT = 16
};

/* One line of text, cut short with dots where the canvas ends. What is not ASCII is drawn as a box. */
void draw_text(canvas target, int left, int top, const char *text, colour ink);
