/* A one-line progress bar on stderr, shown only on a terminal. */
#pragma once

#include <stdint.h>

/* On a clock that never goes back. */
double seconds_now(void);

typedef struct progress {
    int64_t epoch, epochs;
    int64_t batches, expected_batches; /* Expected: -1 if not known. */
    int64_t samples;
    double seconds;
} progress;

void progress_draw(const progress *now);

/* One pass over some rows. Start with { DOING, EXPECTED_ROWS }, where 0 is "not known". */
typedef struct task_progress {
    const char *doing;
    int64_t expected_rows;
    double started, drawn;
} task_progress;

/* Cheap to call often: it redraws ten times a second at most. */
void progress_draw_task(task_progress *task, int64_t rows);

/* Call it before printing anything else. */
void progress_erase(void);
