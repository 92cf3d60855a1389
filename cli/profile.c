#include "cli/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/json.h"
#include "cli/memory.h"
#include "cli/text.h"

enum {
    NAME_WIDTH = 28
};

void profiler_ask(const options *given, fl_job *job)
{
    if (has_flag(given, "trace") || has_flag(given, "profile"))
        fl_job_set_profiling(job, has_flag(given, "trace") ? FL_PROFILE_TRACE : FL_PROFILE_TIMES);
}

static fl_status fail_to_write(fl_error *err)
{
    return fail(err, FL_ERR_IO, "cannot write the trace: %s; give --trace another file", strerror(errno));
}

/* A rank's number, and then a resumed run's, go before the extension, so that none overwrites another's. */
static FILE *open_trace(const char *path, const fl_iterator *iterator, bool resumes)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fopen(path, "we");
    const char *dot = strrchr(basename(path), '.'), *extension = dot ? dot : path + strlen(path);
    char rank[32] = "";
    if (fl_iterator_statistic(iterator, FL_STAT_RANKS) > 1)
        snprintf(rank, sizeof rank, ".rank%" PRId64, fl_iterator_statistic(iterator, FL_STAT_RANK));
    for (int run = 1;; run++) {
        char *name = run > 1 ? format_text("%.*s%s.%d%s", (int)(extension - path), path, rank, run, extension)
                             : format_text("%.*s%s%s", (int)(extension - path), path, rank, extension);
        FILE *file = fopen(name, resumes ? "wxe" : "we");
        int number = errno;
        free(name);
        errno = number;
        if (file || !resumes || number != EEXIST)
            return file;
    }
}

fl_status profiler_start(profiler *self, const options *given, const fl_iterator *iterator, fl_error *err)
{
    const char *path = flag_text(given, "trace");
    self->trace = path ? open_trace(path, iterator, has_flag(given, "resume")) : NULL;
    return path && !self->trace ? fail_to_write(err) : FL_OK;
}

static fl_status write_trace(FILE *file, const fl_iterator *iterator, fl_error *err)
{
    char *text;
    fl_status status = fl_iterator_trace(iterator, &text, err);
    if (status == FL_OK && fputs(text, file) == EOF)
        status = fail_to_write(err);
    if (fclose(file) != 0 && status == FL_OK)
        status = fail_to_write(err);
    free(text);
    return status;
}

fl_status profiler_finish(profiler *self, const options *given, const fl_iterator *iterator, fl_status status,
                          fl_error *err)
{
    /* First, so that the trace's text is no part of the peak memory. */
    if (status == FL_OK && has_flag(given, "profile"))
        status = fl_iterator_profile(iterator, &self->report, err);
    fl_error later;
    fl_status written =
        self->trace ? write_trace(self->trace, iterator, status == FL_OK ? err : &later) : FL_OK;
    self->trace = NULL;
    return status == FL_OK ? written : status;
}

static double number_at(json *object, const char *key)
{
    return strtod(json_text(object, key), NULL);
}

static void print_time(const char *name, double seconds, double total)
{
    printf("%-*s %9.3f %6.1f%%", NAME_WIDTH, name, seconds, total > 0 ? 100 * seconds / total : 0);
}

static void print_stage(json *stage, double total)
{
    double seconds = number_at(stage, "seconds");
    int64_t calls = json_count(stage, "calls");
    print_time(json_text(stage, "name"), seconds, total);
    printf(" %10" PRId64 " %10.1f", calls, calls > 0 ? 1e6 * seconds / (double)calls : 0);
    json *fused = json_get(stage, "fused");
    if (fused && !fy_node_sequence_is_empty(fused)) {
        printf("  ");
        json_print_joined(fused, " + ");
    }
    putchar('\n');
}

static void print_report(json *root)
{
    static const char *const waits[][2] = { { "storage", "waiting on storage" },
                                            { "consumer", "waiting on the consumer" },
                                            { "cpu", "waiting for a CPU" },
                                            { "work", "waiting for work" } };
    const size_t wait_count = sizeof waits / sizeof *waits;
    json *stages = json_get(root, "stages"), *wait_seconds = json_get(root, "wait_seconds");
    double total = 0;
    JSON_EACH (stage, stages)
        total += number_at(stage, "seconds");
    for (size_t i = 0; i < wait_count; i++)
        total += number_at(wait_seconds, waits[i][0]);

    printf("\n%-*s %9s %7s %10s %10s\n", NAME_WIDTH, "stage", "seconds", "share", "calls", "us/call");
    JSON_EACH (stage, stages)
        print_stage(stage, total);
    for (size_t i = 0; i < wait_count; i++) {
        print_time(waits[i][1], number_at(wait_seconds, waits[i][0]), total);
        putchar('\n');
    }
    printf("\n%" PRId64
           " worker(s) ran for %.3f s, after %.3f s to start. The consumer waited %.3f s for data.\n",
           json_count(root, "workers"), number_at(root, "seconds"), number_at(root, "startup_seconds"),
           number_at(root, "waited_for_data_seconds"));
    double peak = number_at(root, "peak_memory_bytes") / (1 << 20),
           shared = number_at(root, "shared_memory_bytes") / (1 << 20);
    if (peak > 0)
        printf("Memory at peak: %.0f MiB", peak);
    if (shared >= 1)
        printf(", of which %.0f MiB is shared", shared);
    printf("%s%s\n", peak > 0 ? ".\n" : "", json_text(root, "summary"));
}

void profiler_print(profiler *self)
{
    json *report = json_parse(self->report);
    self->report = NULL;
    print_report(report);
    json_free(report);
}
