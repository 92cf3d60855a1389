/* A one-line progress bar on stderr, shown only on a terminal. */
#pragma once

#include <stdint.h>

typedef struct progress {
    const char *title;      /* NULL to show nothing. */
    const char *unit;       /* "rows" */
    int64_t steps;          /* How many make the whole; 0 or less if that is not known. */
    int64_t started, drawn; /* By fl_now(). */
} progress;

/* After `done` steps, which have given `count` units. It redraws ten times a second at most. */
void progress_draw(progress *bar, int64_t done, int64_t count);

/* Call it before printing anything else. */
void progress_erase(void);
