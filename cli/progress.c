#include "cli/progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

enum {
    BAR_WIDTH = 20
};

static bool is_drawn;

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void draw(const char *title, int64_t done, int64_t expected, int64_t count, const char *unit,
                 double seconds)
{
    char bar[64] = "", rate[32] = "";
    if (expected >= done && done > 0) {
        double share = (double)done / (double)expected;
        int64_t left = (int64_t)(seconds * (1 - share) / share);
        snprintf(bar, sizeof bar, " [%-*.*s] %3.0f%% %" PRId64 ":%02d left", BAR_WIDTH,
                 (int)(share * BAR_WIDTH), "####################", 100 * share, left / 60, (int)(left % 60));
    }
    if (seconds > 0)
        snprintf(rate, sizeof rate, ", %.0f/s", (double)count / seconds);
    /* Wrapping is off while it is written, so that a narrow terminal still redraws one line. */
    fprintf(stderr, "\r\033[?7l%s%s %" PRId64 " %s%s\033[K\033[?7h", title, bar, count, unit, rate);
    is_drawn = true;
}

void progress_draw(const progress *now)
{
    char title[64];
    snprintf(title, sizeof title, now->epochs > 0 ? "epoch %" PRId64 "/%" PRId64 : "epoch %" PRId64,
             now->epoch, now->epochs);
    draw(title, now->batches, now->expected_batches, now->samples, "samples", now->seconds);
}

void progress_draw_task(task_progress *task, int64_t rows)
{
    double now = seconds_now();
    task->started = task->started > 0 ? task->started : now;
    if (now - task->drawn < 0.1 && (rows == 0 || rows != task->expected_rows))
        return;
    task->drawn = now;
    draw(task->doing, rows, task->expected_rows, rows, "rows", now - task->started);
}

void progress_erase(void)
{
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}
