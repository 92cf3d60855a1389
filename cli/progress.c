#include "cli/progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    BAR_WIDTH = 20
};

static bool is_drawn;

void progress_draw(const progress *now)
{
    char bar[64] = "";
    if (now->expected_batches >= now->batches && now->batches > 0) {
        double done = (double)now->batches / (double)now->expected_batches;
        int64_t left = (int64_t)(now->seconds * (1 - done) / done);
        snprintf(bar, sizeof bar, " [%-*.*s] %3.0f%% %" PRId64 ":%02d left", BAR_WIDTH,
                 (int)(done * BAR_WIDTH), "####################", 100 * done, left / 60, (int)(left % 60));
    }
    char total[24] = "";
    if (now->epochs > 0)
        snprintf(total, sizeof total, "/%" PRId64, now->epochs);
    /* Wrapping is off while it is written, so that a narrow terminal still redraws one line. */
    fprintf(stderr, "\r\033[?7lepoch %" PRId64 "%s%s %" PRId64 " samples, %.0f/s\033[K\033[?7h", now->epoch,
            total, bar, now->samples, (double)now->samples / now->seconds);
    is_drawn = true;
}

void progress_erase(void)
{
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}
