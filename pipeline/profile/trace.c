/* A profile's events in Chrome's Trace Event Format. Printed directly, since they are too many for a tree. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline/iterator.h"

static void print_microseconds(FILE *out, const char *key, int64_t time)
{
    fprintf(out, ",\"%s\":%" PRId64 ".%03" PRId64, key, time / 1000, time % 1000);
}

/* Leaves the object open. Perfetto takes thread 0 for the kernel's idle task. */
static void print_slice(FILE *out, const char *quoted_name, int process, int thread, int64_t start,
                        int64_t duration)
{
    fprintf(out, ",\n{\"ph\":\"X\",\"name\":%s,\"pid\":%d,\"tid\":%d", quoted_name, process, thread + 1);
    print_microseconds(out, "ts", start);
    print_microseconds(out, "dur", duration);
}

static void print_threads(FILE *out, const fl_profile *profile, int process, int workers)
{
    fprintf(out, "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"feedline\"}}",
            process);
    for (int thread = 0; thread <= profile->probe_count; thread++) {
        fprintf(out, ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"",
                process, thread + 1);
        if (thread < workers)
            fprintf(out, "worker %d\"}}", thread + 1);
        else
            fprintf(out, "%s\"}}", thread < profile->probe_count ? "reader" : "consumer");
    }
}

static void print_trace(FILE *out, const fl_profile *profile, int workers, char *const *quoted_names)
{
    int process = getpid();
    int64_t count = profile->event_count;
    fprintf(out, "{\"traceEvents\":[\n");
    print_threads(out, profile, process, workers);
    print_slice(out, "\"startup\"", process, profile->probe_count, profile->created,
                profile->started - profile->created);
    fputc('}', out);
    for (int64_t i = 0; i < FL_MIN(count, FL_MOST_TRACE_EVENTS); i++) {
        const fl_trace_event *event = &profile->events[i];
        const fl_timed_stage *stage = atomic_load_explicit(&event->stage, memory_order_acquire);
        if (!stage)
            continue;
        print_slice(out, quoted_names[stage->number], process, event->thread, event->start, event->duration);
        fputs(event->is_summed ? ",\"args\":{\"summed\":true}}" : "}", out);
    }
    if (count > FL_MOST_TRACE_EVENTS) {
        const fl_trace_event *last = &profile->events[FL_MOST_TRACE_EVENTS - 1];
        fprintf(out, ",\n{\"ph\":\"i\",\"s\":\"g\",\"name\":\"the trace is full\",\"pid\":%d", process);
        print_microseconds(out, "ts", last->stage ? last->start + last->duration : profile->started);
        fputc('}', out);
    }
    fprintf(out, "\n]}\n");
}

static fl_status quote_names(const fl_profile *profile, fl_arena *arena, char **names, fl_error *err)
{
    fl_status status = FL_OK;
    for (const fl_timed_stage *stage = profile->stages; stage && status == FL_OK; stage = stage->next) {
        const fl_value name = { FL_VALUE_QUOTED, .text = stage->function ? stage->function : stage->name };
        status = fl_value_to_json(arena, &name, &names[stage->number], err);
        if (status == FL_OK)
            status = fl_arena_on_free(arena, free, names[stage->number], err);
    }
    return status;
}

static fl_status make_text(const fl_profile *profile, int workers, char *const *quoted_names, char **json,
                           fl_error *err)
{
    size_t size;
    FILE *out = open_memstream(json, &size);
    if (!out)
        return fl_fail_memory(err);
    print_trace(out, profile, workers, quoted_names);
    bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole)
        return FL_OK;
    free(*json);
    *json = NULL;
    return fl_fail_memory(err);
}

fl_status fl_iterator_trace(const fl_iterator *iterator, char **json, fl_error *err)
{
    *json = NULL;
    const fl_environment *environment = &iterator->plan->environment;
    const fl_profile *profile = environment->profile;
    if (!profile || !profile->events)
        return fl_fail(
            err, FL_ERR_USAGE,
            "this iterator keeps no trace; call fl_job_set_profiling() with FL_PROFILE_TRACE before "
            "making it");
    fl_arena arena = { 0 };
    char **names = fl_arena_new(&arena, (size_t)profile->last_stage->number + 1, sizeof *names);
    fl_status status = names ? quote_names(profile, &arena, names, err) : fl_fail_memory(err);
    if (status == FL_OK)
        status = make_text(profile, environment->workers, names, json, err);
    fl_arena_free(&arena);
    return status;
}
