#include "readers/arrow/batches.h"

#include <inttypes.h>

#include "model/snapshot.h"

typedef struct handover {
    struct ArrowArrayStream *stream;
    const int64_t *picks;
    int64_t pick_count;
} handover;

static void release_all(void *argument)
{
    fl_arrow_batches *self = argument;
    for (int64_t i = 0; i < self->count; i++)
        self->batches[i].array.release(&self->batches[i].array);
    if (self->schema.release)
        self->schema.release(&self->schema);
}

static fl_status refuse_stream(struct ArrowArrayStream *stream, int number, fl_error *err)
{
    const char *cause = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    return fl_fail(err, FL_ERR_IO, "cannot read the Arrow stream: %s", cause ? cause : fl_strerror(number));
}

static int32_t take_number(const char **metadata)
{
    int32_t number;
    memcpy(&number, *metadata, sizeof number);
    *metadata += sizeof number;
    return FL_MAX(number, 0);
}

/* Metadata is a count, and then each key and value after its length. */
static fl_status find_features(fl_arrow_batches *self, fl_arena *arena, fl_error *err)
{
    const char *next = self->schema.metadata;
    for (int32_t pairs = next ? take_number(&next) : 0; pairs > 0; pairs--) {
        size_t length = (size_t)take_number(&next);
        bool is_it = length == strlen(FL_HUGGINGFACE_KEY) && memcmp(next, FL_HUGGINGFACE_KEY, length) == 0;
        next += length;
        length = (size_t)take_number(&next);
        if (is_it) {
            fl_status status = fl_hf_features_parse(next, length, arena, &self->features, err);
            if (status == FL_ERR_DATA)
                fl_error_prefix(err, "the Arrow table's metadata '%s' is damaged", FL_HUGGINGFACE_KEY);
            return status;
        }
        next += length;
    }
    return FL_OK;
}

static fl_status add_batch(fl_arrow_batches *self, struct ArrowArray *array, fl_arena *arena, fl_error *err)
{
    fl_arrow_batch *batches =
        array->length > 0 ? fl_arena_grow(arena, self->batches, (size_t)self->count, sizeof *batches) : NULL;
    if (!batches) {
        bool is_empty = array->length <= 0;
        array->release(array);
        return is_empty ? FL_OK : fl_fail_memory(err);
    }
    self->batches = batches;
    batches[self->count++] = (fl_arrow_batch){ *array, self->rows };
    self->rows = fl_count_add(self->rows, array->length);
    for (int i = 0; i < self->leaves.count; i++)
        if (!fl_arrow_route_suits(self->leaves.routes[i], array))
            return fl_fail(err, FL_ERR_DATA,
                           "column '%s' of the Arrow stream is not laid out as its type says",
                           self->leaves.leaves[i].name);
    return FL_OK;
}

static fl_status take_batches(fl_arrow_batches *self, struct ArrowArrayStream *stream, fl_arena *arena,
                              fl_error *err)
{
    fl_status status = FL_OK;
    while (status == FL_OK) {
        struct ArrowArray array = { 0 };
        int number = stream->get_next(stream, &array);
        if (number != 0)
            return refuse_stream(stream, number, err);
        if (!array.release)
            break;
        status = add_batch(self, &array, arena, err);
    }
    return status;
}

static fl_status take_picks(fl_arrow_batches *self, const handover *given, fl_arena *arena, fl_error *err)
{
    int64_t *picks = fl_arena_new(arena, (size_t)given->pick_count + 1, sizeof *picks);
    if (!picks)
        return fl_fail_memory(err);
    for (int64_t i = 0; i < given->pick_count; i++)
        if ((picks[i] = given->picks[i]) < 0 || picks[i] >= self->rows)
            return fl_fail(err, FL_ERR_USAGE, "row %" PRId64 " is picked, and the Arrow table has %" PRId64,
                           picks[i], self->rows);
    self->picks = picks;
    self->rows = given->pick_count;
    fl_hash_bytes(&self->of_picks, picks, (size_t)self->rows * sizeof *picks);
    return FL_OK;
}

static fl_status take_stream(void *out, const void *request, fl_environment *environment, fl_error *err)
{
    fl_arrow_batches *self = out;
    const handover *given = request;
    if (!given)
        return fl_fail(err, FL_ERR_JOB,
                       "the program has given it no table; see ArrowDataset, or fl_snapshot_from_arrow()");
    fl_arena *arena = &environment->arena;
    fl_status status = fl_arena_on_free(arena, release_all, self, err);
    if (status != FL_OK)
        return status;
    struct ArrowSchema schema = { 0 };
    int number = given->stream->get_schema(given->stream, &schema);
    if (number != 0)
        return refuse_stream(given->stream, number, err);
    self->schema = schema;
    status = fl_arrow_find_leaves(&self->schema, arena, &self->leaves, err);
    if (status == FL_OK &&
        !(self->nulls = fl_arena_new(arena, (size_t)self->leaves.count + 1, sizeof *self->nulls)))
        status = fl_fail_memory(err);
    if (status == FL_OK)
        status = find_features(self, arena, err);
    if (status == FL_OK)
        status = take_batches(self, given->stream, arena, err);
    return status == FL_OK && given->picks ? take_picks(self, given, arena, err) : status;
}

static fl_status list(fl_environment *environment, const handover *given, const fl_arrow_batches **out,
                      fl_error *err)
{
    bool is_old;
    return fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof **out, take_stream, given,
                            (const void **)out, &is_old, err);
}

fl_status fl_arrow_batches_of(fl_environment *environment, const fl_arrow_batches **out, fl_error *err)
{
    return list(environment, NULL, out, err);
}

fl_status fl_snapshot_from_arrow(struct ArrowArrayStream *stream, const int64_t *rows, int64_t count,
                                 fl_snapshot **out, fl_error *err)
{
    *out = NULL;
    if (!stream->release)
        return fl_fail(err, FL_ERR_USAGE, "the Arrow stream has been read already");
    fl_environment environment = { .workers = 1 };
    const fl_arrow_batches *batches;
    fl_status status = fl_snapshot_create(&environment.snapshot, err);
    if (status == FL_OK)
        status = list(&environment, &(handover){ stream, rows, FL_MAX(count, 0) }, &batches, err);
    stream->release(stream);
    if (status == FL_OK)
        *out = environment.snapshot;
    else
        fl_snapshot_free(environment.snapshot);
    fl_environment_free(&environment);
    return status;
}

const struct ArrowArray *fl_arrow_locate(const fl_arrow_batches *all, int64_t *row)
{
    int64_t number = all->picks ? all->picks[*row] : *row;
    const fl_arrow_batch *batch = all->batches;
    for (int64_t count = all->count; count > 1; count -= count / 2)
        batch += batch[count / 2].first_row <= number ? count / 2 : 0;
    *row = number - batch->first_row;
    return &batch->array;
}
