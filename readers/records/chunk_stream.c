#include "readers/records/chunk_stream.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/example.h"

/* Room for a usual last record, so that a chunk is seldom moved. */
#define USUAL_OVERHANG (UINT32_C(16) << 10)
/*
 * A bookmark is smallest straight after a long read, so it is set before the chunk's last record is
 * completed, unless more than this would then be inflated twice.
 */
#define LONGEST_LEAD (UINT32_C(64) << 10)

#define NOWHERE INT64_MAX

struct fl_chunk_stream {
    fl_access_points *points;
    const fl_environment *environment;
    const fl_record_file *file;
    int64_t chunk; /* The one it stands before, or NOWHERE. */
    fl_inflater inflater;
    fl_access_point point;
    uint32_t starts[FL_MOST_CHUNK_RECORDS + 1];
};

/* A chunk being read. */
typedef struct draft {
    uint8_t *bytes;
    uint32_t capacity, filled, count;
    bool is_out_of_memory;
} draft;

fl_chunk_stream *fl_chunk_stream_create(fl_access_points *points, const fl_environment *environment)
{
    fl_chunk_stream *stream = malloc(sizeof *stream);
    if (stream) {
        stream->points = points;
        stream->environment = environment;
        stream->file = NULL;
        stream->chunk = NOWHERE;
    }
    return stream;
}

void fl_inflated_free(fl_inflated *inflated)
{
    if (inflated)
        free(inflated->bytes);
    free(inflated);
}

fl_status fl_read_error_as_fault(const fl_record_file *file, int error, fl_phrase *fault, fl_error *err)
{
    fl_status status = fl_status_of_read_error(error);
    if (status != FL_ERR_DATA)
        return fl_fail(err, status, "cannot read '%s': %s", file->path, fl_strerror(error));
    snprintf(fault->text, sizeof fault->text, "cannot read the file: %s", fl_strerror(error));
    return FL_OK;
}

static bool resize(draft *chunk, uint32_t capacity)
{
    uint8_t *bytes = realloc(chunk->bytes, (size_t)capacity + FL_EXAMPLE_SLACK);
    if (!bytes) {
        chunk->is_out_of_memory = true;
        return false;
    }
    chunk->bytes = bytes;
    chunk->capacity = capacity;
    return true;
}

/* Whether the chunk could be made at least this long. */
static bool fill_to(fl_inflater *inflater, draft *chunk, uint32_t size)
{
    if (size > chunk->filled && (size <= chunk->capacity || resize(chunk, size + USUAL_OVERHANG)))
        chunk->filled += (uint32_t)fl_inflate(inflater, chunk->bytes + chunk->filled, size - chunk->filled);
    return chunk->filled >= size;
}

/* Count the records that start in the chunk, and complete the last. Gives where the whole ones end. */
static uint32_t split_records(fl_chunk_stream *stream, draft *chunk)
{
    uint32_t end = 0;
    while (end < FL_CHUNK_BYTES && fill_to(&stream->inflater, chunk, end + FL_FRAME_HEADER)) {
        uint32_t size = fl_frame_size(chunk->bytes + end);
        if (size == 0 || !fill_to(&stream->inflater, chunk, end + size))
            break;
        stream->starts[chunk->count++] = end;
        end += size;
    }
    stream->starts[chunk->count] = end;
    return end;
}

static fl_status explain_end(const fl_chunk_stream *stream, const draft *chunk, fl_inflated *inflated,
                             fl_error *err)
{
    const fl_inflater *inflater = &stream->inflater;
    if (inflater->now.end == FL_INFLATE_UNREADABLE)
        return fl_read_error_as_fault(stream->file, inflater->read_error, &inflated->fault, err);
    uint32_t end = inflated->starts[inflated->count], left = chunk->filled - end;
    bool is_bad_header = left >= FL_FRAME_HEADER && fl_frame_size(chunk->bytes + end) == 0;
    if (fl_inflater_fault(inflater) && !is_bad_header)
        snprintf(inflated->fault.text, sizeof inflated->fault.text, "%s", fl_inflater_fault(inflater));
    else if (left > 0)
        inflated->fault = fl_frame_fault(chunk->bytes + end, left, stream->chunk == 0 && end == 0);
    return FL_OK;
}

static void keep_point(fl_chunk_stream *stream, uint32_t lead)
{
    stream->point.lead = lead > LONGEST_LEAD ? 0 : lead;
    if (lead > LONGEST_LEAD)
        fl_inflater_mark(&stream->inflater, &stream->point.bookmark);
    if (stream->inflater.now.end != FL_INFLATE_UNREADABLE)
        fl_access_points_put(stream->points, stream->file, stream->chunk, &stream->point);
}

static fl_status read_next(fl_chunk_stream *stream, bool keeps_point, fl_inflated **out, fl_error *err)
{
    draft chunk = { 0 };
    if (fill_to(&stream->inflater, &chunk, FL_CHUNK_BYTES) && keeps_point)
        fl_inflater_mark(&stream->inflater, &stream->point.bookmark);
    uint32_t end = split_records(stream, &chunk);
    size_t starts_size = ((size_t)chunk.count + 1) * sizeof(uint32_t);
    fl_inflated *inflated = chunk.is_out_of_memory ? NULL : malloc(sizeof *inflated + starts_size);
    if (!inflated) {
        free(chunk.bytes);
        return fl_fail(err, FL_ERR_NO_MEMORY, "out of memory inflating '%s'", stream->file->path);
    }
    *inflated = (fl_inflated){
        .count = chunk.count,
        .is_last = end < FL_CHUNK_BYTES,
        .changed = fl_record_file_changed(stream->file, stream->inflater.fd),
    };
    memcpy(inflated->starts, stream->starts, starts_size);
    fl_status status = FL_OK;
    if (inflated->is_last) {
        status = explain_end(stream, &chunk, inflated, err);
        resize(&chunk, end);
        stream->chunk = NOWHERE;
    } else {
        stream->chunk++;
        if (keeps_point && !inflated->changed)
            keep_point(stream, end - FL_CHUNK_BYTES);
    }
    inflated->bytes = chunk.bytes;
    *out = inflated;
    return status;
}

/* Stand at `chunk`, or as near before it as is possible without inflating a whole one. */
static void approach(fl_chunk_stream *stream, const fl_record_file *file, int64_t chunk)
{
    bool is_on_the_way = stream->file == file && stream->chunk <= chunk;
    int64_t standing = is_on_the_way ? stream->chunk : 0;
    stream->file = file;
    stream->chunk = fl_access_points_find(stream->points, file, standing, chunk, &stream->point);
    if (stream->chunk > standing) {
        _Static_assert(LONGEST_LEAD <= sizeof stream->starts, "the lead is inflated into spare memory");
        fl_inflater_resume(&stream->inflater, &stream->point.bookmark, (uint64_t)file->stamp.size);
        fl_inflate(&stream->inflater, (uint8_t *)stream->starts,
                   (uint32_t)FL_MIN(stream->point.lead, LONGEST_LEAD));
    } else if (!is_on_the_way) {
        fl_inflater_start(&stream->inflater, file->compression, (uint64_t)file->stamp.size);
    }
}

static fl_status unopened(const fl_record_file *file, int error, fl_inflated **out, fl_error *err)
{
    *out = calloc(1, sizeof **out + sizeof(uint32_t));
    if (!*out)
        return fl_fail_memory(err);
    (*out)->is_last = true;
    return fl_read_error_as_fault(file, error, &(*out)->fault, err);
}

static fl_status read_chunk(fl_chunk_stream *stream, const fl_record_file *file, int64_t chunk, bool is_new,
                            fl_inflated **out, fl_error *err)
{
    approach(stream, file, chunk);
    /* Chunks on the way have lost their access points, so these are kept anew. */
    while (stream->chunk < chunk) {
        if (stream->environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        fl_status status = read_next(stream, true, out, err);
        if (status != FL_OK)
            return status;
        if ((*out)->is_last) {
            (*out)->count = 0;
            return FL_OK;
        }
        fl_inflated_free(*out);
        *out = NULL;
    }
    return read_next(stream, is_new, out, err);
}

fl_status fl_chunk_stream_read(fl_chunk_stream *stream, fl_file_user *user, const fl_record_file *file,
                               int64_t chunk, bool is_new, fl_inflated **out, fl_error *err)
{
    *out = NULL;
    int error = fl_file_user_open(user, file, &stream->inflater.fd);
    fl_status status =
        error ? unopened(file, error, out, err) : read_chunk(stream, file, chunk, is_new, out, err);
    if (status != FL_OK) {
        fl_inflated_free(*out);
        *out = NULL;
        stream->chunk = NOWHERE;
    }
    return status;
}
