/* Drawing one view of a sample, with its masks and boxes. */
#pragma once

#include "cli/preview/canvas.h"
#include "cli/preview/sample.h"

/* The view is scaled to fill `target`. */
void draw_tile(canvas target, const sample *one, int view);
