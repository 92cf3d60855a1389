/* The source that a trainer reads a stream through. */
#include <inttypes.h>
#include <stdio.h>

#include "base/copy.h"
#include "cache/stream/trainer.h"
#include "model/node.h"
#include "model/sequential.h"

typedef struct stream_params {
    const char *name;
    double timeout;
} stream_params;

typedef struct stream_source {
    fl_source source;
    fl_sequential sequential;
    fl_trainer *trainer;
} stream_source;

/* Straight into the block that the caller will get, so that a batch is copied once. */
static fl_status copy_out(fl_row row, fl_row_allocator *allocator, fl_item *item, fl_error *err)
{
    fl_status status = fl_row_allocator_reserve(allocator, row.columns, row.count, item, err);
    if (status != FL_OK)
        return status;
    for (int i = 0; i < row.count; i++)
        fl_copy_bulk(item->row.columns[i].data, row.columns[i].data, item->row.columns[i].size);
    row.columns = item->row.columns;
    item->row = row;
    return FL_OK;
}

static fl_status stream_next(fl_source *source, fl_place place, fl_row_allocator *allocator,
                             fl_context *context, fl_item *item)
{
    fl_trainer *trainer = ((stream_source *)source)->trainer;
    fl_error *err = &context->error;
    fl_stream_record record;
    fl_row row;
    fl_status status = fl_row_begin(source, &(fl_request){ place }, context, &row);
    if (status == FL_OK)
        status = fl_trainer_borrow(trainer, &record, row.columns, err);
    if (status != FL_OK)
        return status;
    row.samples = record.samples;
    status = record.status == FL_OK ? copy_out(row, allocator, item, err) : (fl_status)record.status;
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
    const char *name = ((const stream_source *)source)->trainer->stream.name;
    if (index < 0)
        snprintf(text, capacity, "%s", name);
    else
        snprintf(text, capacity, "item %" PRId64 " of the stream '%s'", index, name);
}

static fl_status open_stream(const void *source_params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .reach = stream_reach, .identity = stream_identity };
    static const fl_reader reader = { stream_describe };
    const stream_params *params = source_params;
    stream_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_status status = fl_trainer_open(params->name, params->timeout, environment, &self->trainer, err);
    if (status != FL_OK)
        return status;
    const fl_stream_description *description = &self->trainer->description;
    self->sequential = (fl_sequential){ stream_next, .read_once = true, .batched = &description->batched };
    self->source = (fl_source){
        .methods = &methods,
        .reader = &reader,
        .sequential = &self->sequential,
        .schema = description->schema,
        .counted = true,
        .classes = description->class_count ? description->classes : NULL,
        .class_count = description->class_count,
    };
    *out = &self->source;
    return FL_OK;
}

const fl_def fl_source_stream = {
    .role = FL_ROLE_SOURCE,
    .name = "stream",
    .summary = "The batches that `feedline serve` prepares for several trainers.",
    .version = 1,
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
