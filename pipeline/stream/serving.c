#include "pipeline/stream/serving.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cache/stream/producer.h"
#include "model/sequential.h"
#include "pipeline/plan/fingerprint.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 30
};

struct fl_serving {
    fl_layer layer;
    fl_producer producer;
    fl_environment opening; /* Takes warnings until there is a plan. */
    fl_plan *plan;
    int64_t epochs_left;
    fl_status failure; /* Final, once set. */
    fl_error cause;
    bool has_item;
    fl_item item; /* Taken from the inner layer, and not yet in the ring. */
};

fl_status fl_job_serve(fl_job *job, const char *name, int consumers, int timeout_seconds, fl_error *err)
{
    fl_status status = fl_stream_check_name(name, err);
    if (status != FL_OK)
        return status;
    if (consumers < 1 || consumers > FL_MAX_SEATS)
        return fl_fail(err, FL_ERR_USAGE, "a stream has 1 to %d consumers, not %d", FL_MAX_SEATS, consumers);
    if (timeout_seconds < 0)
        return fl_fail(err, FL_ERR_USAGE, "a stream's timeout cannot be negative; 0 gives the default");
    const char *copy = fl_arena_text(&job->arena, name, strlen(name));
    if (!copy)
        return fl_fail_memory(err);
    job->stream =
        (fl_job_stream){ copy, consumers, timeout_seconds ? timeout_seconds : DEFAULT_TIMEOUT_SECONDS };
    return FL_OK;
}

fl_status fl_serving_open(const fl_job *job, fl_serving **out, fl_error *err)
{
    *out = NULL;
    if (!job->stream.name)
        return FL_OK;
    /* A mistyped job should start no server. */
    fl_arena arena = { 0 };
    fl_status status = fl_job_nodes(job, false, &arena, &(fl_node){ 0 }, err);
    fl_arena_free(&arena);
    if (status != FL_OK)
        return status;
    fl_serving *self = *out = calloc(1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    status = fl_producer_open(&self->producer, job->stream.name, job->stream.consumers, job->stream.timeout,
                              &self->opening, err);
    fl_deliver_warnings(&self->opening, job->on_warning.callback, job->on_warning.user);
    return status;
}

static fl_status measure_batching(const fl_plan *plan, fl_batched *out, fl_error *err)
{
    *out = (fl_batched){ FL_ENDLESS, plan->batch_size ? plan->batch_size : 1, plan->shards };
    fl_source *rows = plan->whole;
    for (const fl_step *step = plan->steps; step && rows && rows == plan->whole; step = step->next)
        if (step->regrouping)
            rows = step->ordered->source.inner;
    return rows && rows->counted ? fl_source_reach(rows, FL_ENDLESS, &out->rows, err) : FL_OK;
}

static fl_status describe(fl_serving *self, fl_plan *plan, int64_t batches_per_epoch, fl_error *err)
{
    fl_stream_description description = {
        .schema = plan->schema,
        .classes = plan->reader->classes,
        .class_count = plan->reader->class_count,
        .batches_per_epoch = batches_per_epoch,
    };
    fl_status status = fl_state_identity_of(&plan->job, NULL, plan->reader, &description.job, err);
    if (status == FL_OK)
        status = measure_batching(plan, &description.batched, err);
    return status == FL_OK ? fl_producer_describe(&self->producer, &description, &plan->environment, err)
                           : status;
}

static fl_status offer(fl_serving *self, int64_t deadline, fl_error *err)
{
    const fl_item *item = &self->item;
    fl_stream_item offered = { item->status, &item->row, item->error ? item->error->message : "out of memory",
                               item->counters[FL_COUNT_ERRORS] };
    for (int64_t wait = 0;;) {
        if (self->plan->environment.cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
        fl_status status = fl_producer_offer(&self->producer, &offered, wait, err);
        if (status != FL_TIMEOUT)
            return status;
        fl_plan_deliver_warnings(self->plan);
        wait = deadline - fl_now();
        if (wait <= 0)
            return FL_TIMEOUT;
    }
}

static void fail_trainers(fl_serving *self, const fl_error *cause)
{
    fl_producer_finish(&self->producer, "its producer failed: %s", cause->message);
}

static fl_status serving_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_serving *self = (fl_serving *)layer;
    int64_t deadline = milliseconds < 0
                           ? FL_ENDLESS
                           : fl_count_add(fl_now(), fl_count_multiply(milliseconds, FL_MILLISECOND));
    fl_status status = self->failure;
    if (status == FL_OK && !self->has_item) {
        status = layer->inner->next(layer->inner, milliseconds, &self->item, &self->cause);
        self->has_item = status == FL_OK;
    }
    if (status == FL_OK)
        status = offer(self, deadline, &self->cause);
    if (status < 0) {
        self->failure = status;
        fail_trainers(self, &self->cause);
        return fl_fail_with(err, status, &self->cause);
    }
    if (status != FL_OK)
        return status;
    *item = self->item;
    self->has_item = false;
    if (item->status == FL_END && --self->epochs_left == 0) {
        uint64_t epochs = self->producer.stream.table->epochs;
        fl_producer_finish(&self->producer,
                           "it was served for %" PRIu64 " epoch%s; raise the producer's --epochs", epochs,
                           epochs == 1 ? "" : "s");
    }
    return FL_OK;
}

static void drop_item(fl_serving *self)
{
    if (self->has_item)
        fl_item_release(&self->item);
    self->has_item = false;
}

static fl_status serving_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    fl_serving *self = (fl_serving *)layer;
    if (fl_source_is_read_once(self->plan->reader))
        return fl_fail(err, FL_ERR_USAGE, "an iterator that serves one stream from another cannot be moved");
    fl_status status = layer->inner->move(layer->inner, place, finisher, err);
    if (status != FL_OK)
        return status;
    drop_item(self);
    self->epochs_left = place->end_epoch - place->epoch;
    return FL_OK;
}

static void serving_free(fl_layer *layer)
{
    fl_serving *self = (fl_serving *)layer;
    if (layer->inner)
        layer->inner->free(layer->inner);
    drop_item(self);
    fl_producer_close(&self->producer);
    fl_environment_free(&self->opening);
    free(self);
}

fl_status fl_serving_wrap(fl_serving *self, fl_plan *plan, int64_t epochs, int64_t batches_per_epoch,
                          fl_layer **top, fl_error *err)
{
    fl_status status = self ? describe(self, plan, batches_per_epoch, err) : FL_OK;
    if (!self || status != FL_OK)
        return status;
    self->layer = (fl_layer){ serving_next, serving_move, serving_free, *top };
    self->plan = plan;
    self->epochs_left = epochs;
    *top = &self->layer;
    return FL_OK;
}

void fl_serving_abandon(fl_serving *self, const fl_error *cause)
{
    if (!self)
        return;
    fail_trainers(self, cause);
    serving_free(&self->layer);
}
