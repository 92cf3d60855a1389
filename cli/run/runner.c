#include "cli/run/runner.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/progress.h"

enum {
    REDRAW_MILLISECONDS = 100,
    PARTS_SHOWN = 10,
    COUNTED = FL_STAT_STORAGE_BYTES + 1
};

typedef struct runner {
    const options *given;
    fl_iterator *iterator;
    progress bar;
    int64_t stop_after;
    bool catches_signals;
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

static void add_to_digest(fl_digest *digest, const fl_batch *batch)
{
    for (int i = 0; i < fl_batch_column_count(batch); i++) {
        const DLTensor *tensor = fl_batch_column(batch, fl_batch_column_name(batch, i));
        int64_t type[] = { tensor->dtype.code, tensor->dtype.bits, tensor->ndim };
        size_t size = tensor->dtype.bits / 8;
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        fl_digest_add(digest, type, sizeof type);
        fl_digest_add(digest, tensor->shape, (size_t)tensor->ndim * sizeof *tensor->shape);
        fl_digest_add(digest, tensor->data, size);
    }
}

static bool must_stop(const runner *self)
{
    return stop_signal || fl_iterator_statistic(self->iterator, FL_STAT_BATCHES) >= self->stop_after;
}

/* `*digest` is set only with --digest. */
static fl_status run_epoch(runner *self, const char **digest, fl_error *err)
{
    for (int i = 0; i < COUNTED; i++)
        self->earlier[i] = fl_iterator_statistic(self->iterator, (fl_statistic)i);
    fl_digest *bytes = has_flag(self->given, "digest") ? checked(fl_digest_create()) : NULL;
    bool wakes = self->bar.title || self->catches_signals;
    fl_status status = FL_OK;
    while ((status == FL_OK || status == FL_TIMEOUT) && !must_stop(self)) {
        fl_batch *batch;
        status = fl_iterator_next_within(self->iterator, wakes ? REDRAW_MILLISECONDS : -1, &batch, err);
        if (batch && bytes)
            add_to_digest(bytes, batch);
        fl_batch_release(batch);
        if (self->bar.title)
            progress_draw(&self->bar, in_epoch(self, FL_STAT_BATCHES), in_epoch(self, FL_STAT_SAMPLES));
    }
    progress_erase();
    self->bar.steps = in_epoch(self, FL_STAT_BATCHES);
    if (bytes) {
        fl_hash hash = fl_digest_finish(bytes);
        *digest = format_text("%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    }
    return status > 0 ? FL_OK : status;
}

static void add_epoch(fl_value *epochs, const runner *self, double seconds, const char *digest,
                      const fl_value *mix)
{
    fl_value *epoch = add_map(epochs, NULL);
    add_int(epoch, "samples", in_epoch(self, FL_STAT_SAMPLES));
    add_int(epoch, "batches", in_epoch(self, FL_STAT_BATCHES));
    add_float(epoch, "seconds", seconds, 9);
    add_int(epoch, "errors", in_epoch(self, FL_STAT_ERRORS));
    if (digest)
        add_text(epoch, "digest", digest);
    fl_value *cache = add_map(epoch, "cache");
    add_int(cache, "memory_hits", in_epoch(self, FL_STAT_CACHE_MEMORY_HITS));
    add_int(cache, "disk_hits", in_epoch(self, FL_STAT_CACHE_DISK_HITS));
    add_int(cache, "misses", in_epoch(self, FL_STAT_CACHE_MISSES));
    if (mix->first)
        add_copy(epoch, "mix", mix);
    fl_value *storage = add_map(epoch, "storage");
    add_int(storage, "requests", in_epoch(self, FL_STAT_STORAGE_REQUESTS));
    add_int(storage, "bytes", in_epoch(self, FL_STAT_STORAGE_BYTES));
}

static void print_mix(const fl_value *parts)
{
    for (int i = 0; i < parts->count && i < PARTS_SHOWN; i++) {
        const fl_value *part = item(parts, i);
        const char *tokens = field(part, "tokens")->text, *passes = field(part, "passes")->text;
        printf("  %s: %s rows%s%s so far\n", text_field(part, "source"), text_field(part, "rows"),
               tokens ? format_text(", %s tokens", tokens) : "",
               passes ? format_text(", %.2f passes", strtod(passes, NULL)) : "");
    }
    if (parts->count > PARTS_SHOWN)
        printf("  and %d more parts, which --json lists\n", parts->count - PARTS_SHOWN);
}

static void print_epoch(int64_t number, const runner *self, double seconds, const char *digest,
                        const fl_value *mix)
{
    int64_t samples = in_epoch(self, FL_STAT_SAMPLES), errors = in_epoch(self, FL_STAT_ERRORS);
    int64_t from_disk = in_epoch(self, FL_STAT_CACHE_DISK_HITS),
            misses = in_epoch(self, FL_STAT_CACHE_MISSES);
    int64_t hits = in_epoch(self, FL_STAT_CACHE_MEMORY_HITS) + from_disk;
    printf("epoch %" PRId64 ": %" PRId64 " samples, %" PRId64 " batches, %.3f s, %.0f samples/s", number,
           samples, in_epoch(self, FL_STAT_BATCHES), seconds, (double)samples / seconds);
    if (errors > 0)
        printf("; bad rows: %" PRId64, errors);
    if (hits + misses > 0)
        printf("; cache: %" PRId64 " hits, %" PRId64 " misses", hits, misses);
    if (from_disk > 0)
        printf(", %" PRId64 " of the hits from disk", from_disk);
    if (in_epoch(self, FL_STAT_STORAGE_REQUESTS) > 0)
        printf("; fetched %s in %" PRId64 " requests",
               fl_size_text((uint64_t)in_epoch(self, FL_STAT_STORAGE_BYTES)).text,
               in_epoch(self, FL_STAT_STORAGE_REQUESTS));
    printf("%s%s\n", digest ? "; digest " : "", digest ? digest : "");
    print_mix(mix);
    fflush(stdout);
}

static fl_status run_epochs(runner *self, int64_t count, fl_value *epochs, fl_error *err)
{
    self->bar = (progress){ NULL, "samples", fl_iterator_statistic(self->iterator, FL_STAT_BATCHES_PER_EPOCH),
                            fl_now() };
    bool is_watched = isatty(STDERR_FILENO);
    for (int64_t number = 1; (number <= count || count == 0) && !must_stop(self); number++) {
        if (is_watched)
            self->bar.title =
                format_text(count > 0 ? "epoch %" PRId64 "/%" PRId64 : "epoch %" PRId64, number, count);
        self->bar.drawn = self->bar.started;
        const char *digest = NULL;
        fl_status status = run_epoch(self, &digest, err);
        if (status == FL_ERR_CANCELLED && count > 0) /* A stream's last trainer has left. */
            print_warning(err->message, NULL);
        if (status != FL_OK)
            return status == FL_ERR_CANCELLED ? FL_OK : status;
        /* The workers never pause between epochs, so neither does the clock. */
        int64_t elapsed = fl_now() - self->bar.started;
        self->bar.started += elapsed;
        char *parts;
        if ((status = fl_iterator_mix(self->iterator, &parts, err)) != FL_OK)
            return status;
        if (has_flag(self->given, "json"))
            add_epoch(epochs, self, (double)elapsed / FL_SECOND, digest, take_json(parts));
        else
            print_epoch(number, self, (double)elapsed / FL_SECOND, digest, take_json(parts));
    }
    return FL_OK;
}

static bool writes_to_store(const fl_job *job)
{
    fl_value *root;
    const fl_value *output =
        describe_job(fl_job_to_json, job, &root, NULL) == FL_OK ? field(root, "output")->first : NULL;
    const char *path = output ? field(output, "path")->text : NULL;
    return path && fl_is_url(path);
}

static fl_status start(runner *self, fl_job *job, fl_error *err)
{
    const options *given = self->given;
    const char *resume = flag_text(given, "resume"), *save = flag_text(given, "save-state");
    fl_status status = save ? check_state_file(save, err) : FL_OK;
    if (save)
        stop_on_signals();
    if (has_flag(given, "trace") || has_flag(given, "profile"))
        fl_job_set_profiling(job, has_flag(given, "trace") ? FL_PROFILE_TRACE : FL_PROFILE_TIMES);
    if (status == FL_OK)
        status = fl_iterator_create(job, &self->iterator, err);
    /* Uploads that are under way must be aborted. Until now, a signal could end the program at once. */
    self->catches_signals = save || (status == FL_OK && writes_to_store(job));
    if (self->catches_signals && !save)
        stop_on_signals();
    return status == FL_OK && resume ? restore_from_file(self->iterator, resume, save, err) : status;
}

int run_and_report(const options *given, fl_status (*open)(const options *, fl_job **, fl_error *),
                   int64_t epoch_count)
{
    runner self = { given, .stop_after = flag_number(given, "stop-after", INT64_MAX) };
    fl_error err, later;
    fl_job *job = NULL;
    FILE *trace = NULL;
    char *profile = NULL;
    fl_value *report = add_map(NULL, NULL);
    fl_status status = open(given, &job, &err);
    if (status == FL_OK)
        status = start(&self, job, &err);
    if (status == FL_OK && has_flag(given, "trace"))
        status = open_trace(given, self.iterator, &trace, &err);
    if (status == FL_OK)
        status = run_epochs(&self, epoch_count, add_list(report, "epochs"), &err);
    if (status == FL_OK && has_flag(given, "save-state"))
        status = save_to_file(self.iterator, flag_text(given, "save-state"), !stop_signal, &err);
    /* Before the trace, whose text is then no part of the peak memory. */
    if (status == FL_OK && has_flag(given, "profile"))
        status = fl_iterator_profile(self.iterator, &profile, &err);
    if (profile)
        add_copy(report, "profile", take_json(profile));
    /* A run that failed still leaves its trace. */
    fl_status written = trace ? write_trace(trace, self.iterator, status == FL_OK ? &err : &later) : FL_OK;
    status = status == FL_OK ? written : status;
    fl_iterator_free(self.iterator);
    fl_job_free(job);
    if (status == FL_OK && has_flag(given, "json"))
        puts(to_json(report));
    else if (status == FL_OK && has_flag(given, "profile"))
        print_profile(field(report, "profile"));
    /* Whoever started it must see that it did not finish. */
    if (status == FL_OK && stop_signal) {
        fflush(stdout);
        signal(stop_signal, SIG_DFL);
        raise(stop_signal);
    }
    return report_status(status, &err);
}
