#include "cli/progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    BAR_WIDTH = 20
};

static bool is_drawn;

void progress_draw(progress *bar, int64_t done, int64_t count)
{
    int64_t now = bar->title ? fl_now() : 0;
    bool is_complete = done > 0 && done == bar->steps;
    if (!bar->title || (now - bar->drawn < FL_SECOND / 10 && !is_complete))
        return;
    bar->drawn = now;
    double seconds = (double)(now - bar->started) / FL_SECOND;
    fl_phrase share_and_rest = { "" };
    if (bar->steps >= done && done > 0) {
        double share = (double)done / (double)bar->steps;
        int64_t left = (int64_t)(seconds * (1 - share) / share);
        share_and_rest =
            fl_phrase_of(" [%-*.*s] %3.0f%% %" PRId64 ":%02d left", BAR_WIDTH, (int)(share * BAR_WIDTH),
                         "####################", 100 * share, left / 60, (int)(left % 60));
    }
    /* Wrapping is off while it is written, so that a narrow terminal still redraws one line. */
    fprintf(stderr, "\r\033[?7l%s%s %" PRId64 " %s%s\033[K\033[?7h", bar->title, share_and_rest.text, count,
            bar->unit, count > 0 ? fl_phrase_of(", %.0f/s", (double)count / seconds).text : "");
    is_drawn = true;
}

void progress_erase(void)
{
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}
