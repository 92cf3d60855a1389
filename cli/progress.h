/* A one-line progress bar on stderr, shown only on a terminal. */
#pragma once

#include <stdint.h>

typedef struct progress {
    int64_t epoch, epochs;
    int64_t batches, expected_batches; /* Expected: -1 if not known. */
    int64_t samples;
    double seconds;
} progress;

void progress_draw(const progress *now);

/* Call it before printing anything else. */
void progress_erase(void);
