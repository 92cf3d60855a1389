#include "readers/records/reader.h"

#include <stdlib.h>
#include <string.h>

#include "formats/example.h"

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
#define MOST_CHUNKS_AHEAD 16
#define MOST_PREFETCHED 512

void fl_record_reader_free(fl_record_reader *reader)
{
    fl_file_user_rest(&reader->user);
    if (reader->pin)
        fl_chunk_cache_remove_pin(&reader->index->storage.cache, reader->pin);
    free(reader->buffer);
    free(reader->stream);
}

static fl_status bad_record(const fl_record_file *file, const char *cause, fl_error *err)
{
    struct stat status;
    if (stat(file->real_path, &status) == 0 && !fl_stamp_equal(fl_stamp_of(&status), file->stamp))
        return fl_fail(err, FL_ERR_DATA, "%s; the file has changed since the job started, so start it again",
                       cause);
    return fl_fail(err, FL_ERR_DATA, "%s", cause);
}

static fl_status check_frame(const fl_chunk *chunk, const uint8_t *frame, uint32_t size, fl_record *record,
                             fl_error *err)
{
    /* The scan checked the length against its checksum, so it need only be the same still. */
    uint32_t payload_size = size - FL_FRAME_OVERHEAD;
    if (fl_frame_payload_size(frame) != payload_size)
        return bad_record(chunk->file, "the record's length is not what the index says", err);
    const uint8_t *payload = frame + FL_FRAME_HEADER;
    record->payload = (fl_span){ payload, payload + payload_size };
    if (!fl_frame_checksum_follows(payload, payload_size))
        return bad_record(chunk->file, "the record's data fails its checksum", err);
    return FL_OK;
}

/* Read from `start` in the reader's chunk: `least` bytes, and up to `*size`. */
static fl_status read_bytes(fl_record_reader *reader, uint8_t *bytes, uint32_t start, uint32_t least,
                            uint32_t *size, bool *changed, fl_error *err)
{
    const fl_record_file *file = reader->chunk->file;
    size_t got = 0;
    int fd, error = fl_file_user_open(&reader->user, file, &fd);
    if (error == 0)
        error = fl_read_at(fd, bytes, *size, reader->chunk->offset + start, &got);
    if (got < least) {
        fl_phrase fault = { "the file is truncated: it ends before the record does" };
        fl_status status = error ? fl_read_error_as_fault(file, error, &fault, err) : FL_OK;
        return status == FL_OK ? bad_record(file, fault.text, err) : status;
    }
    *changed = (reader->is_watchful || got > least) && fl_record_file_changed(file, fd);
    *size = (uint32_t)got;
    return FL_OK;
}

static fl_status fill_buffer(fl_record_reader *reader, uint32_t start, uint32_t size, int64_t step,
                             fl_error *err)
{
    if (!reader->buffer && !(reader->buffer = malloc(BUFFER_BYTES + FL_EXAMPLE_SLACK)))
        return fl_fail_memory(err);
    bool reads_ahead =
        reader->steps_forward == STEPS_OF_A_SEQUENCE && (step - 1) * size <= LONGEST_STRIDE_BYTES;
    uint32_t filled = reads_ahead ? FL_MIN(BUFFER_BYTES, reader->chunk->size - start) : size;
    fl_status status = read_bytes(reader, reader->buffer, start, size, &filled, &reader->buffer_changed, err);
    reader->buffered = status == FL_OK ? reader->chunk : NULL;
    reader->buffer_from = start;
    reader->buffer_to = start + filled;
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
            return bad_record(chunk->file, "the file's records are not where the index says", err);
    }
    uint32_t start = starts[number], end = starts[number + 1], size = end - start;
    if (reader->buffered != chunk || start < reader->buffer_from || end > reader->buffer_to) {
        if (size >= LARGE_RECORD) {
            uint8_t *frame = fl_arena_alloc(scratch, (size_t)size + FL_EXAMPLE_SLACK);
            if (!frame)
                return fl_fail_memory(err);
            record->is_in_scratch = true;
            fl_status status = read_bytes(reader, frame, start, size, &size, &record->changed, err);
            return status == FL_OK ? check_frame(chunk, frame, size, record, err) : status;
        }
        fl_status status = fill_buffer(reader, start, size, step, err);
        if (status != FL_OK)
            return status;
    }
    record->changed = reader->buffer_changed;
    return check_frame(chunk, reader->buffer + (start - reader->buffer_from), size, record, err);
}

/* The chunk has been claimed. */
static fl_status load(fl_record_reader *reader, fl_chunk *chunk, fl_pin *pin, fl_error *err)
{
    fl_record_storage *storage = &reader->index->storage;
    if (!reader->stream)
        reader->stream = fl_chunk_stream_create(&storage->points, storage->environment);
    fl_inflated *inflated = NULL;
    fl_status status = reader->stream ? fl_chunk_stream_read(reader->stream, &reader->user, chunk->file,
                                                             chunk->number, false, &inflated, err)
                                      : fl_fail_memory(err);
    fl_chunk_cache_put(&storage->cache, chunk, inflated, pin);
    return status;
}

/* Workers that read in order all want the same chunk, so those who would wait for it inflate later ones. */
static bool load_ahead(fl_record_reader *reader)
{
    fl_record_index *index = reader->index;
    fl_chunk *chunk = reader->chunk;
    int most = FL_MIN(2 * index->storage.environment->workers, MOST_CHUNKS_AHEAD);
    for (int i = 0; i < most && chunk->first_row + chunk->count < index->rows; i++) {
        chunk = fl_record_index_find(index, chunk->first_row + chunk->count);
        if (!chunk->fault && chunk->file->compression != FL_UNCOMPRESSED &&
            fl_chunk_cache_claim(&index->storage.cache, chunk))
            return load(reader, chunk, NULL, NULL) == FL_OK;
    }
    return false;
}

static bool has_pin(fl_record_reader *reader)
{
    if (!reader->pin)
        reader->pin = fl_chunk_cache_add_pin(&reader->index->storage.cache);
    return reader->pin != NULL;
}

static fl_status take_from_memory(const fl_chunk *chunk, const fl_inflated *inflated, uint32_t number,
                                  bool is_in_order, fl_record *record, fl_error *err)
{
    if (number >= inflated->count)
        return bad_record(chunk->file, inflated->fault.text[0] ? inflated->fault.text : "the record is gone",
                          err);
    record->changed = inflated->changed;
    const uint8_t *frame = inflated->bytes + inflated->starts[number];
    uint32_t size = inflated->starts[number + 1] - inflated->starts[number];
    /* After a jump, the record's cache lines are fetched together instead of one after another. */
    for (uint32_t at = FL_ALIGNMENT; !is_in_order && at < FL_MIN(size, MOST_PREFETCHED) + FL_ALIGNMENT;
         at += FL_ALIGNMENT)
        __builtin_prefetch(frame + at);
    return check_frame(chunk, frame, size, record, err);
}

static fl_status read_compressed(fl_record_reader *reader, uint32_t number, bool is_in_order,
                                 fl_record *record, fl_error *err)
{
    fl_chunk_cache *cache = &reader->index->storage.cache;
    fl_chunk *chunk = reader->chunk;
    if (!has_pin(reader))
        return fl_fail_memory(err);
    const fl_inflated *inflated;
    while (!(inflated = fl_chunk_cache_pin(reader->pin, chunk))) {
        if (fl_chunk_cache_claim(cache, chunk)) {
            fl_status status = load(reader, chunk, reader->pin, err);
            if (status != FL_OK)
                return status;
        } else if (!is_in_order || !load_ahead(reader)) {
            fl_visit visit = FL_VISIT_BEGIN(reader->probe, reader->probe->profile->peer_wait);
            fl_chunk_cache_wait(cache, chunk);
            fl_visit_end(reader->probe, visit);
        }
    }
    return take_from_memory(chunk, inflated, number, is_in_order, record, err);
}

/* NULL if anything is amiss, which reading the records singly then reports. */
static fl_inflated *copy_chunk(fl_record_reader *reader)
{
    const fl_chunk *chunk = reader->chunk;
    size_t starts_size = fl_chunk_starts_size(chunk->file, chunk->count);
    fl_inflated *copy = malloc(sizeof *copy + starts_size);
    if (!copy)
        return NULL;
    *copy = (fl_inflated){ malloc((size_t)chunk->size + FL_EXAMPLE_SLACK), chunk->count };
    memcpy(copy->starts, chunk->starts, starts_size);
    uint32_t size = chunk->size;
    /* Asking for less than all makes it look for a changed file. */
    if (copy->bytes && read_bytes(reader, copy->bytes, 0, size - 1, &size, &copy->changed, NULL) == FL_OK &&
        size == chunk->size && !copy->changed)
        return copy;
    fl_inflated_free(copy);
    return NULL;
}

/* A shuffle within windows, or of a small dataset, keeps coming back to a few chunks of a plain file. */
static const fl_inflated *frequented(fl_record_reader *reader, bool is_in_order)
{
    fl_chunk *chunk = reader->chunk;
    fl_chunk_cache *cache = &reader->index->storage.cache;
    if (!chunk->inflated) {
        if (is_in_order)
            return NULL;
        fl_chunk_visits *visits =
            &reader->visits[(size_t)(chunk->number + 7 * chunk->file->number) % FL_COUNT_OF(reader->visits)];
        *visits = (fl_chunk_visits){ chunk, visits->chunk == chunk ? visits->count + 1 : 1 };
        if (visits->count < VISITS_WORTH_A_CHUNK)
            return NULL;
        visits->count = 0;
        if (chunk->starts && chunk->size / chunk->count <= LONGEST_STRIDE_BYTES &&
            fl_chunk_cache_claim(cache, chunk))
            fl_chunk_cache_put(cache, chunk, copy_chunk(reader), NULL);
    }
    return has_pin(reader) ? fl_chunk_cache_pin(reader->pin, chunk) : NULL;
}

fl_status fl_record_read(fl_record_reader *reader, int64_t row, fl_arena *scratch, fl_record *record,
                         fl_error *err)
{
    const fl_chunk *chunk = reader->chunk;
    if (!chunk)
        reader->user = fl_file_user_start(&reader->index->storage.open_files);
    if (!chunk || (uint64_t)(row - chunk->first_row) >= chunk->count)
        chunk = reader->chunk = fl_record_index_find(reader->index, row);
    int64_t step = row - reader->last_row;
    bool was_in_order = reader->steps_forward == STEPS_OF_A_SEQUENCE;
    reader->steps_forward =
        (uint64_t)(step - 1) < LONGEST_STEP ? FL_MIN(reader->steps_forward + 1, STEPS_OF_A_SEQUENCE) : 0;
    reader->last_row = row;

    *record = (fl_record){ 0 };
    uint32_t number = (uint32_t)(row - chunk->first_row);
    if (chunk->fault)
        return bad_record(chunk->file, chunk->fault, err);
    if (chunk->file->compression != FL_UNCOMPRESSED)
        return read_compressed(reader, number, was_in_order, record, err);
    const fl_inflated *copy = frequented(reader, reader->steps_forward == STEPS_OF_A_SEQUENCE);
    return copy ? take_from_memory(chunk, copy, number, false, record, err)
                : read_plain(reader, number, step, scratch, record, err);
}
