/* The source that a trainer reads a stream through. */
#include <inttypes.h>
#include <stdio.h>

#include "base/copy.h"
#include "cache/stream/trainer.h"
#include "model/node.h"
#include "model/source.h"
#include "pipeline/run/row_allocator.h"

typedef struct stream_params {
    const char *name;
    double timeout;
} stream_params;

typedef struct stream_source {
    fl_source source;
    fl_trainer *trainer;
} stream_source;

/* Straight into the block that the caller will get, so that a batch is copied once. */
static fl_status copy_out(fl_row *row, const fl_destination *destination, fl_error *err)
{
    fl_status status =
        fl_row_allocator_reserve(destination->allocator, row->columns, row->count, destination->item, err);
    for (int i = 0; status == FL_OK && i < row->count; i++) {
        const fl_tensor *slot = &destination->item->row.columns[i];
        fl_copy_bulk(slot->data, row->columns[i].data, slot->size);
        row->columns[i] = *slot;
    }
    return status;
}

static fl_status stream_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_trainer *trainer = ((stream_source *)source)->trainer;
    fl_error *err = &context->error;
    fl_stream_record record;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK)
        status = fl_trainer_borrow(trainer, &record, row->columns, err);
    if (status != FL_OK)
        return status;
    status = record.status == FL_OK ? copy_out(row, request->destination, err) : (fl_status)record.status;
    row->samples = record.samples;
    context->counters[FL_COUNT_ERRORS] += record.bad_rows;
    fl_status returned = fl_trainer_return(trainer, err);
    return returned != FL_OK ? returned : status;
}

static fl_status stream_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    int64_t batches = ((stream_source *)source)->trainer->description.batches_per_epoch;
    *count = batches < 0 ? wanted : FL_MIN(wanted, batches);
    return FL_OK;
}

static void stream_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    fl_hash job = ((const stream_source *)source)->trainer->description.job;
    fl_hash_number(hash, (int64_t)job.low);
    fl_hash_number(hash, (int64_t)job.high);
}

static void stream_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const char *name = ((const stream_source *)source)->trainer->link.name;
    if (index < 0)
        snprintf(text, capacity, "%s", name);
    else
        snprintf(text, capacity, "item %" PRId64 " of the stream '%s'", index, name);
}

static fl_status open_stream(const void *source_params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = stream_get, .reach = stream_reach, .identity = stream_identity, .describe = stream_describe
    };
    const stream_params *params = source_params;
    stream_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_status status = fl_trainer_open(params->name, params->timeout, environment, &self->trainer, err);
    if (status != FL_OK)
        return status;
    const fl_stream_description *description = &self->trainer->description;
    self->source = (fl_source){
        .methods = &methods,
        .schema = description->schema,
        .counted = true,
        .sequential = true,
        .read_once = true,
        .classes = description->class_count ? description->classes : NULL,
        .class_count = description->class_count,
        .batched = &description->batched,
    };
    *out = &self->source;
    return FL_OK;
}

const fl_def fl_source_stream = {
    .role = FL_ROLE_SOURCE,
    .name = "stream",
    .summary = "The batches that `feedline serve` prepares for several trainers.",
    .version = 1,
    .params_size = sizeof(stream_params),
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, stream_params, name, .required = true, .incidental = true,
                     .help = "The producer's --name."),
            FL_PARAM(FLOAT, stream_params, timeout, .min = 0, .max = 1e9, .preset = "30", .incidental = true,
                     .help = "Seconds to wait for a producer to start."),
            { 0 },
        },
    .open = open_stream,
};
