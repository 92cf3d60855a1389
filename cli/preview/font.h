/* A small monospaced font, drawn as strokes. */
#pragma once

#include "cli/preview/canvas.h"

enum {
    LETTER_WIDTH = 7,
    LINE_HEIGHT = 16
};

/* One line from this corner, cut short with dots where the canvas ends. Outside ASCII, each character is a
 * box. */
void draw_text(canvas target, int left, int top, const char *text, colour ink);
