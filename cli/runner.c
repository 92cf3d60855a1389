#include "cli/runner.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <signal.h>
#include <xxhash.h>

#include "cli/profile.h"
#include "cli/progress.h"
#include "cli/state_file.h"

enum {
    REDRAW_MILLISECONDS = 100,
    COUNTED = FL_STAT_CACHE_MISSES + 1
};

typedef struct runner {
    const options *given;
    fl_iterator *iterator;
    XXH3_state_t *digest; /* NULL unless it is wanted. */
    bool shows_progress;
    progress progress;
    double epoch_start;
    int64_t stop_after;
    int64_t earlier[COUNTED]; /* Each statistic as the epoch began. */
} runner;

static volatile sig_atomic_t stop_signal;

static void note_signal(int number)
{
    stop_signal = number;
}

/* A second Ctrl-C ends the program at once. SIGTERM may come twice, from a scheduler and from a launcher. */
static void stop_on_signals(void)
{
    struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

static int64_t in_epoch(const runner *self, fl_statistic statistic)
{
    return fl_iterator_statistic(self->iterator, statistic) - self->earlier[statistic];
}

static void add_to_digest(XXH3_state_t *digest, const fl_batch *batch)
{
    for (int i = 0; i < fl_batch_column_count(batch); i++) {
        const DLTensor *tensor = fl_batch_column(batch, fl_batch_column_name(batch, i));
        int64_t type[] = { tensor->dtype.code, tensor->dtype.bits, tensor->ndim };
        size_t size = tensor->dtype.bits / 8;
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        XXH3_128bits_update(digest, type, sizeof type);
        XXH3_128bits_update(digest, tensor->shape, (size_t)tensor->ndim * sizeof *tensor->shape);
        XXH3_128bits_update(digest, tensor->data, size);
    }
}

static void redraw_if_due(runner *self)
{
    double seconds = seconds_now() - self->epoch_start;
    if (seconds - self->progress.seconds < REDRAW_MILLISECONDS * 1e-3)
        return;
    self->progress.seconds = seconds;
    self->progress.batches = in_epoch(self, FL_STAT_BATCHES);
    self->progress.samples = in_epoch(self, FL_STAT_SAMPLES);
    progress_draw(&self->progress);
}

static bool must_stop(const runner *self)
{
    return stop_signal || fl_iterator_statistic(self->iterator, FL_STAT_BATCHES) >= self->stop_after;
}

static fl_status run_epoch(runner *self, fl_error *err)
{
    for (int i = 0; i < COUNTED; i++)
        self->earlier[i] = fl_iterator_statistic(self->iterator, (fl_statistic)i);
    if (self->digest)
        XXH3_128bits_reset(self->digest);
    self->progress.seconds = 0;
    bool wakes = self->shows_progress || has_flag(self->given, "save-state");
    fl_status status = FL_OK;
    while ((status == FL_OK || status == FL_TIMEOUT) && !must_stop(self)) {
        fl_batch *batch;
        status = fl_iterator_next_within(self->iterator, wakes ? REDRAW_MILLISECONDS : -1, &batch, err);
        if (batch && self->digest)
            add_to_digest(self->digest, batch);
        fl_batch_release(batch);
        if (self->shows_progress)
            redraw_if_due(self);
    }
    progress_erase();
    self->progress.expected_batches = in_epoch(self, FL_STAT_BATCHES);
    return status > 0 ? FL_OK : status;
}

static void print_json(FILE *out, const runner *self, double seconds, const char *digest)
{
    fprintf(out,
            "%s{\"samples\": %" PRId64 ", \"batches\": %" PRId64 ", \"seconds\": %.6f, \"errors\": %" PRId64,
            self->progress.epoch > 1 ? ", " : "", in_epoch(self, FL_STAT_SAMPLES),
            in_epoch(self, FL_STAT_BATCHES), seconds, in_epoch(self, FL_STAT_ERRORS));
    if (*digest)
        fprintf(out, ", \"digest\": \"%s\"", digest);
    fprintf(out,
            ", \"cache\": {\"memory_hits\": %" PRId64 ", \"disk_hits\": %" PRId64 ", \"misses\": %" PRId64
            "}}",
            in_epoch(self, FL_STAT_CACHE_MEMORY_HITS), in_epoch(self, FL_STAT_CACHE_DISK_HITS),
            in_epoch(self, FL_STAT_CACHE_MISSES));
}

static void print_line(const runner *self, double seconds, const char *digest)
{
    int64_t samples = in_epoch(self, FL_STAT_SAMPLES), errors = in_epoch(self, FL_STAT_ERRORS);
    int64_t from_disk = in_epoch(self, FL_STAT_CACHE_DISK_HITS),
            misses = in_epoch(self, FL_STAT_CACHE_MISSES);
    int64_t hits = in_epoch(self, FL_STAT_CACHE_MEMORY_HITS) + from_disk;
    printf("epoch %" PRId64 ": %" PRId64 " samples, %" PRId64 " batches, %.3f s, %.0f samples/s",
           self->progress.epoch, samples, in_epoch(self, FL_STAT_BATCHES), seconds,
           (double)samples / seconds);
    if (errors > 0)
        printf("; bad rows: %" PRId64, errors);
    if (hits + misses > 0)
        printf("; cache: %" PRId64 " hits, %" PRId64 " misses", hits, misses);
    if (from_disk > 0)
        printf(", %" PRId64 " of the hits from disk", from_disk);
    printf("%s%s\n", *digest ? "; digest " : "", digest);
    fflush(stdout);
}

static fl_status run_epochs(runner *self, int64_t epochs, FILE *json, fl_error *err)
{
    self->progress =
        (progress){ .epochs = epochs,
                    .expected_batches = fl_iterator_statistic(self->iterator, FL_STAT_BATCHES_PER_EPOCH) };
    self->epoch_start = seconds_now();
    self->stop_after = flag_number(self->given, "stop-after", INT64_MAX);
    while ((++self->progress.epoch <= epochs || epochs == 0) && !must_stop(self)) {
        fl_status status = run_epoch(self, err);
        if (status == FL_ERR_CANCELLED) { /* A stream's last trainer has left. */
            if (epochs > 0)
                print_warning(err->message, NULL);
            return FL_OK;
        }
        if (status != FL_OK)
            return status;
        /* The workers never pause between epochs, so neither does the clock. */
        double seconds = seconds_now() - self->epoch_start;
        self->epoch_start += seconds;
        char digest[33] = "";
        if (self->digest) {
            XXH128_hash_t hash = XXH3_128bits_digest(self->digest);
            snprintf(digest, sizeof digest, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
        }
        if (has_flag(self->given, "json"))
            print_json(json, self, seconds, digest);
        else
            print_line(self, seconds, digest);
    }
    return FL_OK;
}

int run_and_report(const options *given, fl_status (*open)(const options *, fl_job **, fl_error *),
                   int64_t epoch_count)
{
    runner self = { given, .digest = has_flag(given, "digest") ? XXH3_createState() : NULL,
                    .shows_progress = isatty(STDERR_FILENO) };
    fl_error err = { "out of memory" };
    fl_job *job = NULL;
    /* Held back, so that a run that fails prints no half of an object. */
    char *epochs = NULL;
    size_t size;
    FILE *json = open_memstream(&epochs, &size);
    fl_status status =
        json && (self.digest || !has_flag(given, "digest")) ? open(given, &job, &err) : FL_ERR_NO_MEMORY;
    const char *resume = flag_text(given, "resume"), *save = flag_text(given, "save-state");
    if (status == FL_OK && save) {
        status = check_state_file(save, &err);
        stop_on_signals();
    }
    if (status == FL_OK) {
        profiler_ask(given, job);
        status = fl_iterator_create(job, &self.iterator, &err);
    }
    if (status == FL_OK && resume)
        status = restore_from_file(self.iterator, resume, flag_text(given, "save-state"), &err);
    profiler profile = { 0 };
    if (status == FL_OK)
        status = profiler_start(&profile, given, self.iterator, &err);
    if (status == FL_OK)
        status = run_epochs(&self, epoch_count, json, &err);
    if (status == FL_OK && save)
        status = save_to_file(self.iterator, save, !stop_signal, &err);
    status = profiler_finish(&profile, given, self.iterator, status, &err);
    fl_iterator_free(self.iterator);
    if (json && fclose(json) != 0 && status == FL_OK)
        status = FL_ERR_NO_MEMORY;
    if (status == FL_OK && has_flag(given, "json"))
        printf("{\"epochs\": [%s]%s%s}\n", epochs, profile.report ? ", \"profile\": " : "",
               profile.report ? profile.report : "");
    else if (status == FL_OK && profile.report)
        profiler_print(&profile);
    free(profile.report);
    free(epochs);
    XXH3_freeState(self.digest);
    fl_job_free(job);
    /* Whoever started it must see that it did not finish. */
    if (status == FL_OK && stop_signal) {
        fflush(stdout);
        signal(stop_signal, SIG_DFL);
        raise(stop_signal);
    }
    return status == FL_OK ? EXIT_SUCCESS : report_failure(status, &err);
}
