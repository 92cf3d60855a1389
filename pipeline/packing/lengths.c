#include "pipeline/packing/lengths.h"

#include <string.h>

#include "pipeline/stages/kept.h"
#include "pipeline/stages/ordered.h"

enum {
    LOOKED_UP_AT_ONCE = 16
};

/* By a reader's own numbers, which no shuffle changes. */
typedef struct fl_measured {
    const fl_source *reader;
    _Atomic uint64_t *rows; /* A length in the low half, and a hash of the values above it. */
} fl_measured;

/* The first whose reader is not before this one. */
static fl_measured *find_table(const fl_lengths *self, const fl_source *reader)
{
    int first = 0;
    for (int end = self->table_count; first < end;) {
        int middle = (first + end) / 2;
        if ((uintptr_t)self->tables[middle].reader < (uintptr_t)reader)
            first = middle + 1;
        else
            end = middle;
    }
    return self->tables + first;
}

/* All places are found first, so that the look-ups, which a shuffle makes miss the CPU's cache, overlap. */
void fl_lengths_get(const fl_lengths *self, fl_place first, int64_t count, int64_t *out)
{
    for (int64_t done = 0; done < count; done += LOOKED_UP_AT_ONCE) {
        const fl_source *readers[LOOKED_UP_AT_ONCE];
        int64_t now = FL_MIN(count - done, LOOKED_UP_AT_ONCE), *own = out + done;
        for (int64_t i = 0; i < now; i++) {
            fl_place place = { first.epoch, first.index + done + i };
            readers[i] = fl_source_resolve(self->documents, &place);
            own[i] = place.index;
        }
        for (int64_t i = 0; i < now; i++) {
            int64_t length = self->tables ? (uint32_t)find_table(self, readers[i])->rows[own[i]]
                                          : readers[i]->reader->lists->length(readers[i], own[i]);
            own[i] = length <= self->longest ? length : 0;
        }
    }
}

fl_status fl_lengths_ask(const fl_length_request *request, fl_lengths *out, fl_error *err)
{
    const fl_pack_params *p = request->packer->params;
    *out = (fl_lengths){ request->source, .longest = p->too_long ? p->length : FL_ENDLESS };
    fl_status status = fl_source_reach(request->source, FL_ENDLESS, &out->count, err);
    for (int64_t i = 0; p->too_long && i < out->count && status == FL_OK; i++) {
        fl_place place = { 0, i };
        const fl_source *reader = fl_source_resolve(request->source, &place);
        fl_error problem;
        if (fl_packer_check_length(request->packer, &(fl_row){ .origin = reader, .index = place.index },
                                   reader->reader->lists->length(reader, place.index), &problem) == FL_OK)
            continue;
        if (!request->on_bad_row)
            return fl_fail_with(err, FL_ERR_DATA, &problem);
        fl_listener_tell(request->on_bad_row, problem.message);
    }
    return status;
}

static fl_status add_table(fl_lengths *self, fl_source *reader, fl_arena *arena, fl_error *err)
{
    ptrdiff_t place = self->tables ? find_table(self, reader) - self->tables : 0;
    if (self->tables && place < self->table_count && self->tables[place].reader == reader)
        return FL_OK;
    int64_t count;
    fl_status status = fl_source_reach(reader, FL_ENDLESS, &count, err);
    if (status != FL_OK)
        return status;
    fl_measured *tables = fl_arena_grow(arena, self->tables, (size_t)self->table_count, sizeof *tables);
    const fl_measured added = { reader, fl_arena_new(arena, (size_t)count, sizeof *added.rows) };
    if (!tables || !added.rows)
        return fl_fail_memory(err);
    memmove(tables + place + 1, tables + place, (size_t)(self->table_count - place) * sizeof *tables);
    tables[place] = added;
    self->tables = tables;
    self->table_count++;
    return FL_OK;
}

typedef struct measuring {
    const fl_packer *packer;
    const fl_lengths *lengths;
    atomic_bool *is_random;
} measuring;

/* Some rows come twice, in different epochs, which shows whether a function is random. */
static fl_status note_length(const void *argument, fl_row *row, fl_context *context)
{
    const measuring *self = argument;
    int64_t length;
    fl_status status = fl_packer_length(self->packer, row, &length, &context->error);
    if (status == FL_OK)
        status = fl_packer_check_length(self->packer, row, length, &context->error);
    if (status != FL_OK || length == 0)
        return status == FL_OK ? FL_DROPPED : status;
    if (length > UINT32_MAX)
        return fl_fail(&context->error, FL_ERR_DATA,
                       "a document of more than 2^32 tokens cannot be measured");
    fl_hash hash = { 0 };
    for (int i = 0; i < self->packer->count; i++) {
        const fl_tensor *values = &row->columns[self->packer->columns[i].slot];
        fl_hash_bytes(&hash, values->data, values->size);
    }
    uint64_t entry = hash.low << 32 | (uint64_t)length;
    uint64_t earlier = atomic_exchange(&find_table(self->lengths, row->origin)->rows[row->index], entry);
    if (earlier != 0 && earlier != entry)
        *self->is_random = true;
    return FL_OK;
}

fl_status fl_lengths_measure(const fl_length_request *request, fl_lengths *out, fl_error *err)
{
    fl_arena *arena = &request->environment->arena;
    *out = (fl_lengths){ .longest = FL_ENDLESS };
    int64_t rows;
    fl_status status = fl_source_reach(request->source, FL_ENDLESS, &rows, err);
    for (int64_t i = 0; status == FL_OK && i < rows; i++) {
        fl_source *reader = fl_source_resolve(request->source, &(fl_place){ 0, i });
        status =
            reader
                ? add_table(out, reader, arena, err)
                : fl_fail(err, FL_ERR_JOB,
                          "it can measure only a source's own rows, and these are made or picked by another "
                          "stage; write them to an output `tokens` first");
    }
    atomic_bool is_random = false;
    const measuring self = { request->packer, out, &is_random };
    const fl_row_test test = { request->source, NULL, note_length, &self, request->on_bad_row };
    const void *kept = NULL;
    if (status == FL_OK)
        status = fl_kept_create(request->source, &test, request->environment, &kept, err);
    if (status == FL_OK && (!kept || is_random))
        return fl_fail(
            err, FL_ERR_JOB,
            "it measures each document once, and they differ from epoch to epoch; move what is random "
            "after it");
    if (status == FL_OK)
        status = fl_ordered_open(&fl_kept_order, kept, request->source, arena, &out->documents, err);
    return status == FL_OK ? fl_source_reach(out->documents, FL_ENDLESS, &out->count, err) : status;
}
