/* Drawing one view of a sample, with its masks and boxes. */
#pragma once

#include "cli/sheet/canvas.h"
#include "cli/sheet/sample.h"

/* The view is scaled to fill `target`. */
void draw_tile(canvas target, const sample *one, int view);
