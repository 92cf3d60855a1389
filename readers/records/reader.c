#include "readers/records/reader.h"

#include <stdlib.h>
#include <string.h>

#include "storage/read_ahead.h"

#define BUFFER_BYTES (UINT32_C(64) << 10)
/* From this size a record is read into scratch, where its strings can stay without being copied. */
#define LARGE_RECORD (UINT32_C(16) << 10)
/* Copying this much between two wanted records, as under sharding, costs about what a system call does. */
#define LONGEST_STRIDE_BYTES 4096
/* Taken as proof that rows are wanted in order. A shuffle seldom does it by chance. */
#define STEPS_OF_A_SEQUENCE 2
#define LONGEST_STEP 1024
/* Two workers that read this many records singly have spent what the whole chunk costs. */
#define VISITS_WORTH_A_CHUNK 48
/* So many are watched for such visits, unless the plan has made room for a window of blocks. */
#define FEW_CHUNKS 32
#define MOST_CHUNKS_AHEAD 16
#define MOST_PREFETCHED 512

void fl_record_reader_free(fl_record_reader *reader)
{
    fl_object_user_rest(&reader->user);
    if (reader->pin)
        fl_chunk_cache_remove_pin(reader->index->storage.cache, reader->pin);
    free(reader->buffer);
    for (size_t i = 0; i < FL_COUNT_OF(reader->span_buffers); i++)
        free(reader->span_buffers[i].bytes);
    fl_chunk_stream_free(reader->stream);
}

static fl_status bad_record(const fl_record_reader *reader, const char *cause, fl_error *err)
{
    bool is_explained = strstr(cause, FL_HAS_CHANGED) ||
                        fl_object_is_unchanged(reader->chunk->file->object, reader->user.environment);
    return fl_fail(err, FL_ERR_DATA, "%s%s", cause, is_explained ? "" : "; " FL_HAS_CHANGED);
}

static inline fl_status unwrap(const fl_record_reader *reader, const uint8_t *bytes, uint32_t size,
                               fl_record *record, fl_error *err)
{
    const fl_container *container = reader->index->storage.container;
    record->payload = (fl_span){ bytes, bytes + size };
    const char *fault = container->unwrap ? container->unwrap(&record->payload) : NULL;
    return fault ? bad_record(reader, fault, err) : FL_OK;
}

__attribute__((noinline)) static fl_status explain_short_read(const fl_record_reader *reader,
                                                              fl_status status, fl_error *err)
{
    fl_phrase fault = { "the file is truncated: it ends before the record does" };
    if (status != FL_OK && err)
        fault = fl_phrase_of("cannot read the file: %s", err->message);
    return status == FL_OK || status == FL_ERR_DATA ? bad_record(reader, fault.text, err)
                                                    : fl_fail(err, status, "%s", fault.text);
}

/* Read from the reader's file, and fail unless that gives `least` bytes. */
static inline fl_status read_bytes(fl_record_reader *reader, fl_read *read, uint64_t least, bool *changed,
                                   fl_error *err)
{
    const fl_object *object = reader->chunk->file->object;
    read->wants_stamp |= read->size > least || reader->index->is_cached;
    fl_status status =
        fl_read_ahead_get(&reader->user, object, read, reader->index->storage.container->has_checksums, err);
    if (status != FL_OK || read->got < least)
        return explain_short_read(reader, status, err);
    *changed = fl_read_saw_change(read, object);
    return FL_OK;
}

static fl_status read_into_scratch(fl_record_reader *reader, fl_byte_range range, fl_arena *scratch,
                                   fl_record *record, fl_span *span, fl_error *err)
{
    if (range.size > FL_LONGEST_RECORD)
        return bad_record(reader, "the index states a record beyond the limit of 1 GiB", err);
    fl_read read = { fl_arena_alloc(scratch, range.size + FL_RECORD_SLACK), range.offset, range.size };
    if (!read.bytes)
        return fl_fail_memory(err);
    *span = (fl_span){ read.bytes, (uint8_t *)read.bytes + range.size };
    bool changed = false;
    fl_status status = read_bytes(reader, &read, range.size, &changed, err);
    record->is_in_scratch = true;
    record->changed |= changed;
    return status;
}

/* Of a remote file, only the bytes that were hinted are at hand. */
static inline bool may_read_beyond(const fl_record_reader *reader)
{
    return reader->steps_forward == STEPS_OF_A_SEQUENCE && !reader->index->listing.is_remote;
}

static fl_status read_buffered(fl_record_reader *reader, fl_span_buffer *buffer, fl_byte_range range,
                               fl_arena *scratch, fl_record *record, fl_span *span, fl_error *err)
{
    uint8_t *copy = fl_arena_alloc(scratch, range.size + FL_RECORD_SLACK);
    if (!copy || (!buffer->bytes && !(buffer->bytes = malloc(BUFFER_BYTES))))
        return fl_fail_memory(err);
    if (buffer->file != reader->chunk->file || range.offset < buffer->from ||
        range.offset + range.size > buffer->to) {
        fl_read read = { buffer->bytes, range.offset, BUFFER_BYTES };
        buffer->file = NULL;
        fl_status status = read_bytes(reader, &read, range.size, &buffer->changed, err);
        if (status != FL_OK)
            return status;
        *buffer = (fl_span_buffer){ buffer->bytes, reader->chunk->file, range.offset, range.offset + read.got,
                                    buffer->changed };
    }
    *span = (fl_span){ copy, mempcpy(copy, buffer->bytes + (range.offset - buffer->from), range.size) };
    record->is_in_scratch = true;
    record->changed |= buffer->changed;
    return FL_OK;
}

static fl_status read_spans(fl_record_reader *reader, uint32_t number, int64_t step, fl_arena *scratch,
                            fl_record *record, fl_error *err)
{
    const fl_chunk *chunk = reader->chunk;
    const fl_byte_range *ranges = chunk->ranges + (size_t)number * (size_t)chunk->span_count;
    fl_span *spans = fl_arena_new(scratch, (size_t)chunk->span_count, sizeof *spans);
    fl_status status = spans ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < chunk->span_count && status == FL_OK; i++) {
        if (i < 32 && reader->unwanted_spans >> i & 1)
            continue;
        bool reads_ahead = may_read_beyond(reader) && (size_t)i < FL_COUNT_OF(reader->span_buffers) &&
                           ranges[i].size < LARGE_RECORD &&
                           (uint64_t)(step - 1) * ranges[i].size <= LONGEST_STRIDE_BYTES;
        status = reads_ahead ? read_buffered(reader, &reader->span_buffers[i], ranges[i], scratch, record,
                                             &spans[i], err)
                             : read_into_scratch(reader, ranges[i], scratch, record, &spans[i], err);
    }
    record->spans = spans;
    return status == FL_OK ? unwrap(reader, spans->next, (uint32_t)fl_span_size(*spans), record, err)
                           : status;
}

static fl_status fill_buffer(fl_record_reader *reader, uint32_t start, uint32_t size, int64_t step,
                             fl_error *err)
{
    if (!reader->buffer && !(reader->buffer = malloc(BUFFER_BYTES + FL_RECORD_SLACK)))
        return fl_fail_memory(err);
    bool reads_ahead = may_read_beyond(reader) && (step - 1) * size <= LONGEST_STRIDE_BYTES;
    fl_read read = { reader->buffer, reader->chunk->offset + start,
                     reads_ahead ? FL_MIN(BUFFER_BYTES, reader->chunk->size - start) : size };
    fl_status status = read_bytes(reader, &read, size, &reader->buffer_changed, err);
    reader->buffered = status == FL_OK ? reader->chunk : NULL;
    reader->buffer_from = start;
    reader->buffer_to = start + (uint32_t)read.got;
    return status;
}

static fl_status read_plain(fl_record_reader *reader, uint32_t number, int64_t step, fl_arena *scratch,
                            fl_record *record, fl_error *err)
{
    const fl_chunk *chunk = reader->chunk;
    const uint32_t *starts = chunk->starts;
    if (!starts) {
        fl_status status = fl_record_index_load_starts(reader->index, chunk, err);
        if (status != FL_OK)
            return status;
        if (!(starts = chunk->starts))
            return bad_record(reader, "the file's records are not where the index says", err);
    }
    uint32_t start = starts[number], end = starts[number + 1], size = end - start;
    if (reader->buffered != chunk || start < reader->buffer_from || end > reader->buffer_to) {
        if (size >= LARGE_RECORD) {
            fl_span frame;
            fl_status status = read_into_scratch(reader, (fl_byte_range){ chunk->offset + start, size },
                                                 scratch, record, &frame, err);
            return status == FL_OK ? unwrap(reader, frame.next, size, record, err) : status;
        }
        fl_status status = fill_buffer(reader, start, size, step, err);
        if (status != FL_OK)
            return status;
    }
    record->changed = reader->buffer_changed;
    return unwrap(reader, reader->buffer + (start - reader->buffer_from), size, record, err);
}

static fl_status inflate_block(fl_record_reader *reader, const fl_chunk *chunk, bool is_in_order,
                               fl_loaded_chunk **out, fl_error *err)
{
    fl_record_storage *storage = &reader->index->storage;
    if (!reader->stream &&
        !(reader->stream = fl_chunk_stream_create(storage->container, &storage->points, &reader->user)))
        return fl_fail_memory(err);
    return fl_chunk_stream_read(reader->stream, chunk->file, chunk->number,
                                is_in_order ? FL_CHUNK_IN_ORDER : FL_CHUNK_AT_RANDOM, out, err);
}

/* The chunk has been claimed. */
static fl_status load(fl_record_reader *reader, fl_chunk *chunk, bool is_in_order, fl_pin *pin, fl_error *err)
{
    const fl_container *container = reader->index->storage.container;
    fl_loaded_chunk *loaded = NULL;
    fl_status status = container->load_block
                           ? container->load_block(container, &reader->user, chunk, &loaded, err)
                           : inflate_block(reader, chunk, is_in_order, &loaded, err);
    fl_chunk_cache_put(reader->index->storage.cache, chunk, loaded, pin);
    return status;
}

/* Workers that read in order all want the same chunk, so those who would wait for it load later ones. */
static bool load_ahead(fl_record_reader *reader)
{
    fl_record_index *index = reader->index;
    fl_chunk *chunk = reader->chunk;
    int most = FL_MIN(2 * index->storage.environment->workers, MOST_CHUNKS_AHEAD);
    for (int i = 0; i < most && chunk->first_row + chunk->count < index->rows; i++) {
        chunk = fl_record_index_find(index, chunk->first_row + chunk->count);
        if (chunk->is_block && !fl_reads_forwards(chunk->file) &&
            fl_chunk_cache_claim(index->storage.cache, chunk))
            return load(reader, chunk, true, NULL, NULL) == FL_OK;
    }
    return false;
}

static bool has_pin(fl_record_reader *reader)
{
    if (!reader->pin)
        reader->pin = fl_chunk_cache_add_pin(reader->index->storage.cache);
    return reader->pin != NULL;
}

static fl_status take_from_memory(const fl_record_reader *reader, const fl_loaded_chunk *loaded,
                                  uint32_t number, bool is_in_order, fl_record *record, fl_error *err)
{
    if (number >= loaded->count)
        return bad_record(reader, loaded->fault.text[0] ? loaded->fault.text : "the record is gone", err);
    record->changed = loaded->changed;
    const uint8_t *frame = loaded->bytes + loaded->starts[number];
    uint32_t size = loaded->starts[number + 1] - loaded->starts[number];
    /* After a jump, the record's cache lines are fetched together instead of one after another. */
    for (uint32_t at = 0; !is_in_order && at < FL_MIN(size, MOST_PREFETCHED) + FL_ALIGNMENT;
         at += FL_ALIGNMENT)
        __builtin_prefetch(frame + at);
    return unwrap(reader, frame, size, record, err);
}

static fl_status read_in_block(fl_record_reader *reader, uint32_t number, bool is_in_order, fl_record *record,
                               fl_error *err)
{
    fl_chunk_cache *cache = reader->index->storage.cache;
    fl_chunk *chunk = reader->chunk;
    if (!has_pin(reader))
        return fl_fail_memory(err);
    const fl_loaded_chunk *loaded;
    while (!(loaded = fl_chunk_cache_pin(reader->pin, chunk))) {
        if (fl_reads_forwards(chunk->file)) {
            fl_status status =
                fl_forward_load(reader->index->storage.forward, &reader->user,
                                &reader->index->lists[chunk->file->number], chunk, reader->pin, err);
            if (status != FL_OK)
                return status;
        } else if (fl_chunk_cache_claim(cache, chunk)) {
            fl_status status = load(reader, chunk, is_in_order, reader->pin, err);
            if (status != FL_OK)
                return status;
        } else if (!is_in_order || !load_ahead(reader)) {
            fl_visit visit = FL_VISIT_BEGIN(reader->probe, reader->probe->profile->peer_wait);
            fl_chunk_cache_wait(cache, chunk);
            fl_visit_end(reader->probe, visit);
        }
    }
    return take_from_memory(reader, loaded, number, is_in_order, record, err);
}

/* NULL if anything is amiss, which reading the records singly then reports. */
static fl_loaded_chunk *copy_chunk(fl_record_reader *reader)
{
    const fl_chunk *chunk = reader->chunk;
    uint8_t *bytes =
        fl_chunk_cache_allocate(reader->index->storage.cache, (size_t)chunk->size + FL_RECORD_SLACK);
    fl_loaded_chunk *copy = fl_loaded_chunk_create(bytes, chunk->count, chunk->starts);
    if (!copy)
        return NULL;
    fl_read read = { copy->bytes, chunk->offset, chunk->size, .wants_stamp = true };
    if (read_bytes(reader, &read, chunk->size, &copy->changed, NULL) == FL_OK && !copy->changed)
        return copy;
    fl_loaded_chunk_free(copy);
    return NULL;
}

/* A shuffle within windows, or of a small dataset, keeps coming back to a few chunks of a plain file. */
static const fl_loaded_chunk *frequented(fl_record_reader *reader, bool is_in_order)
{
    fl_chunk *chunk = reader->chunk;
    fl_chunk_cache *cache = reader->index->storage.cache;
    if (!chunk->loaded) {
        if (is_in_order)
            return NULL;
        size_t watched = cache->environment->block_room > 0 ? FL_COUNT_OF(reader->visits) : FEW_CHUNKS;
        fl_chunk_visits *visits =
            &reader->visits[(size_t)(chunk->number + 199 * (int64_t)chunk->file->number) & (watched - 1)];
        *visits = (fl_chunk_visits){ chunk, visits->chunk == chunk ? visits->count + 1 : 1 };
        if (visits->count < VISITS_WORTH_A_CHUNK)
            return NULL;
        visits->count = 0;
        if (chunk->starts && chunk->size / chunk->count <= LONGEST_STRIDE_BYTES &&
            !reader->index->listing.is_remote && fl_chunk_cache_claim(cache, chunk))
            fl_chunk_cache_put(cache, chunk, copy_chunk(reader), NULL);
    }
    return has_pin(reader) ? fl_chunk_cache_pin(reader->pin, chunk) : NULL;
}

fl_status fl_record_read(fl_record_reader *reader, int64_t row, fl_arena *scratch, fl_record *record,
                         fl_error *err)
{
    const fl_chunk *chunk = reader->chunk;
    if (!chunk)
        reader->user.environment = reader->index->storage.environment;
    if (!chunk || (uint64_t)(row - chunk->first_row) >= chunk->count)
        chunk = reader->chunk = fl_record_index_find(reader->index, row);
    int64_t step = row - reader->last_row;
    bool was_in_order = reader->steps_forward == STEPS_OF_A_SEQUENCE;
    reader->steps_forward =
        (uint64_t)(step - 1) < LONGEST_STEP ? FL_MIN(reader->steps_forward + 1, STEPS_OF_A_SEQUENCE) : 0;
    reader->last_row = row;

    *record = (fl_record){ .chunk = chunk };
    uint32_t number = (uint32_t)(row - chunk->first_row);
    if (chunk->fault)
        return bad_record(reader, chunk->fault, err);
    if (chunk->is_block)
        return read_in_block(reader, number, was_in_order, record, err);
    if (chunk->span_count > 0)
        return read_spans(reader, number, step, scratch, record, err);
    const fl_loaded_chunk *copy = frequented(reader, reader->steps_forward == STEPS_OF_A_SEQUENCE);
    return copy ? take_from_memory(reader, copy, number, false, record, err)
                : read_plain(reader, number, step, scratch, record, err);
}

void fl_record_hint(fl_record_index *index, int64_t row)
{
    if (row >= index->rows)
        return;
    fl_environment *environment = index->storage.environment;
    fl_chunk *chunk = fl_record_index_find(index, row);
    if (chunk->file->compression != FL_UNCOMPRESSED && !fl_reads_forwards(chunk->file) && !chunk->fault &&
        fl_is_scouting()) {
        if (chunk->deflated.size == 0)
            chunk->deflated = fl_chunk_stream_extent(&index->storage.points, chunk);
        fl_read_ahead_hint(environment, chunk->file->object, chunk->deflated.offset, chunk->deflated.size);
    }
    size_t number = (size_t)(row - chunk->first_row);
    for (int i = 0; i < chunk->span_count; i++) {
        fl_byte_range range = chunk->ranges[number * (size_t)chunk->span_count + (size_t)i];
        fl_read_ahead_hint(environment, chunk->file->object, range.offset, range.size);
    }
    if (chunk->fault || chunk->is_block || chunk->span_count > 0 || chunk->loaded)
        return;
    if (!chunk->starts && fl_record_index_load_starts(index, chunk, NULL) != FL_OK)
        return;
    const uint32_t *starts = chunk->starts;
    if (starts)
        fl_read_ahead_hint(environment, chunk->file->object, chunk->offset + starts[number],
                           starts[number + 1] - starts[number]);
}
