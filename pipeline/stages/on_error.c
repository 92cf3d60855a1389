#include "pipeline/stages/on_error.h"

#include <stdlib.h>

enum {
    MOST_ATTEMPTS = 200
};

typedef struct guard {
    fl_source source;
    fl_remedy remedy;
    fl_listener listener;
} guard;

typedef struct report {
    fl_effect effect;
    fl_listener listener;
    fl_error error;
} report;

static fl_status deliver_report(const fl_effect *effect, fl_error *err)
{
    const report *self = (const report *)effect;
    fl_listener_tell(&self->listener, self->error.message);
    return FL_OK;
}

fl_status fl_report_bad_row(fl_listener listener, fl_context *context)
{
    report *bad = malloc(sizeof *bad);
    if (!bad)
        return fl_fail_memory(&context->error);
    *bad = (report){ { .run = deliver_report }, listener, context->error };
    fl_effects_add(&context->effects, &bad->effect);
    return FL_OK;
}

/* A bad row leaves no effects of its own behind, such as a dump. */
static fl_status try_row(fl_source *inner, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_effects earlier = context->effects;
    context->effects = (fl_effects){ 0 };
    fl_status status = fl_source_get(inner, request, context, row);
    if (status == FL_ERR_DATA)
        fl_effects_discard(&context->effects);
    fl_effects_move(&earlier, &context->effects);
    context->effects = earlier;
    return status;
}

static fl_status guard_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const guard *self = (const guard *)source;
    fl_status status = try_row(source->inner, request, context, row);
    if (status != FL_ERR_DATA || request->wanted)
        return status;
    if (fl_report_bad_row(self->listener, context) != FL_OK)
        return FL_ERR_NO_MEMORY;
    const report *bad = (const report *)context->effects.last;
    context->counters[FL_COUNT_ERRORS]++;
    if (self->remedy != FL_ASK_AGAIN)
        return self->remedy == FL_LEAVE_GAP ? FL_DROPPED : FL_VACANT;

    fl_request retry = *request;
    while (status == FL_ERR_DATA && ++retry.attempt <= MOST_ATTEMPTS)
        status = try_row(source->inner, &retry, context, row);
    if (status == FL_ERR_DATA) {
        context->error = bad->error;
        fl_error_prefix(&context->error, "%d substitutes were bad too, so check the job and the data",
                        MOST_ATTEMPTS);
    }
    return status;
}

fl_status fl_guard_open(fl_source *inner, fl_remedy remedy, fl_listener listener, fl_arena *arena,
                        fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = guard_get, .get_many = fl_source_pass_many };
    guard *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (guard){ fl_source_wrapping(inner, &methods), remedy, listener };
    self->source.has_gaps |= remedy == FL_LEAVE_GAP;
    self->source.resamples |= remedy != FL_LEAVE_GAP;
    *out = &self->source;
    return FL_OK;
}

typedef struct substitutes {
    fl_source source;
    uint64_t seed;
    int64_t rows;
} substitutes;

static fl_status substitutes_get(fl_source *source, const fl_request *request, fl_context *context,
                                 fl_row *row)
{
    if (request->attempt == 0)
        return fl_source_get(source->inner, request, context, row);
    const substitutes *self = (const substitutes *)source;
    uint64_t row_key =
        fl_key(fl_key(self->seed, (uint64_t)request->place.epoch), (uint64_t)request->place.index);
    fl_request other = *request;
    other.place.index =
        fl_random_below(&(fl_random){ fl_key(row_key, (uint64_t)request->attempt) }, self->rows);
    other.attempt = 0;
    return fl_source_get(source->inner, &other, context, row);
}

fl_status fl_substitutes_open(fl_source *inner, fl_environment *environment, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = substitutes_get, .get_many = fl_source_pass_many };
    substitutes *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (substitutes){ fl_source_wrapping(inner, &methods), environment->order_seed };
    *out = &self->source;
    return fl_source_reach(inner, FL_ENDLESS, &self->rows, err);
}
