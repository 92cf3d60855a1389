/* The --profile and --trace options of `feedline run`. */
#include "cli/run/runner.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/output_file.h"

enum {
    NAME_WIDTH = 28
};

static fl_status fail_to_write(fl_error *err)
{
    return fl_fail(err, FL_ERR_IO, "cannot write the trace: %s; give --trace another file", strerror(errno));
}

/* A rank's number, and then a resumed run's, go before the extension, so that none overwrites another's. */
fl_status open_trace(const options *given, const fl_iterator *iterator, FILE **file, fl_error *err)
{
    struct stat status;
    const char *path = flag_text(given, "trace");
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return (*file = open_output_file(path, "we")) ? FL_OK : fail_to_write(err);
    const char *dot = strrchr(basename(path), '.'), *extension = dot ? dot : path + strlen(path);
    const char *stem = format_text("%.*s", (int)(extension - path), path);
    if (fl_iterator_statistic(iterator, FL_STAT_RANKS) > 1)
        stem = format_text("%s.rank%" PRId64, stem, fl_iterator_statistic(iterator, FL_STAT_RANK));
    const char *mode = has_flag(given, "resume") ? "wxe" : "we";
    *file = open_output_file(format_text("%s%s", stem, extension), mode);
    for (int run = 2; !*file && errno == EEXIST; run++)
        *file = open_output_file(format_text("%s.%d%s", stem, run, extension), mode);
    return *file ? FL_OK : fail_to_write(err);
}

fl_status write_trace(FILE *file, const fl_iterator *iterator, fl_error *err)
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

static void print_time(const char *name, double seconds, double total)
{
    printf("%-*s %9.3f %6.1f%%", NAME_WIDTH, name, seconds, total > 0 ? 100 * seconds / total : 0);
}

static void print_stage(const fl_value *stage, double total)
{
    double seconds = float_field(stage, "seconds");
    int64_t calls = int_field(stage, "calls");
    print_time(text_field(stage, "name"), seconds, total);
    printf(" %10" PRId64 " %10.1f", calls, calls > 0 ? 1e6 * seconds / (double)calls : 0);
    fputs(field(stage, "fused")->first ? "  " : "", stdout);
    print_joined(field(stage, "fused"), " + ");
    putchar('\n');
}

void print_profile(const fl_value *root)
{
    static const char *const waits[][2] = { { "storage", "waiting on storage" },
                                            { "consumer", "waiting on the consumer" },
                                            { "cpu", "waiting for a CPU" },
                                            { "work", "waiting for work" } };
    const fl_value *stages = field(root, "stages"), *wait_seconds = field(root, "wait_seconds");
    double total = 0;
    FL_EACH (stage, stages)
        total += float_field(stage, "seconds");
    for (size_t i = 0; i < FL_COUNT_OF(waits); i++)
        total += float_field(wait_seconds, waits[i][0]);

    printf("\n%-*s %9s %7s %10s %10s\n", NAME_WIDTH, "stage", "seconds", "share", "calls", "us/call");
    FL_EACH (stage, stages)
        print_stage(stage, total);
    for (size_t i = 0; i < FL_COUNT_OF(waits); i++) {
        print_time(waits[i][1], float_field(wait_seconds, waits[i][0]), total);
        putchar('\n');
    }
    printf("\n%" PRId64
           " worker(s) ran for %.3f s, after %.3f s to start. The consumer waited %.3f s for data.\n",
           int_field(root, "workers"), float_field(root, "seconds"), float_field(root, "startup_seconds"),
           float_field(root, "waited_for_data_seconds"));
    const fl_value *storage = field(root, "storage");
    if (int_field(storage, "requests") > 0)
        printf("Remote storage: %" PRId64 " requests, %s, %" PRId64
               " retries. The workers waited %.3f s for it.\n",
               int_field(storage, "requests"), fl_size_text((uint64_t)int_field(storage, "bytes")).text,
               int_field(storage, "retries"), float_field(storage, "wait_seconds"));
    double peak = float_field(root, "peak_memory_bytes") / (1 << 20),
           shared = float_field(root, "shared_memory_bytes") / (1 << 20);
    if (peak > 0)
        printf("Memory at peak: %.0f MiB", peak);
    if (shared >= 1)
        printf(", of which %.0f MiB is shared", shared);
    printf("%s%s\n", peak > 0 ? ".\n" : "", text_field(root, "summary"));
}
