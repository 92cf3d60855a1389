#include "readers/records/chunk_stream.h"

#include <stdlib.h>
#include <string.h>

#include "formats/zstd_stream.h"
#include "readers/records/boundaries.h"
#include "storage/read_ahead.h"

/* Room for a usual last record, so that a chunk is seldom moved. */
#define USUAL_OVERHANG (UINT32_C(16) << 10)
/* For a format that asks for whatever comes next. */
#define SMALLEST_STEP 4096
/*
 * A bookmark is smallest straight after a long read, so it is set before the chunk's last record is
 * completed, unless more than this would then be inflated twice.
 */
#define LONGEST_LEAD (UINT32_C(64) << 10)

/* From a remote file, so that little is asked for beyond a chunk's end. */
#define REMOTE_STEP (UINT32_C(8) << 10)

#define NOWHERE INT64_MAX

struct fl_chunk_stream {
    /* The chunk being read, from its start. Between chunks, what the format has peeked at of the next one. */
    fl_window window;
    uint8_t *bytes;
    uint64_t capacity;
    bool is_out_of_memory;

    const fl_container *container;
    fl_access_points *points;
    const fl_record_file *file;
    int64_t chunk; /* The one it stands before, or NOWHERE. */
    fl_object_input input;
    fl_zstd_stream zstd;
    fl_inflater inflater;
    fl_access_point point;
    uint8_t lead[LONGEST_LEAD];
    uint32_t starts[];
};

fl_status fl_read_error_as_fault(const fl_record_file *file, fl_status status, const fl_error *cause,
                                 fl_phrase *fault, fl_error *err)
{
    if (status != FL_ERR_DATA)
        return fl_fail(err, status, "cannot read '%s': %s", file->object->path, cause->message);
    *fault = fl_phrase_of("cannot read the file: %s", cause->message);
    return FL_OK;
}

static bool resize(fl_chunk_stream *stream, uint64_t capacity)
{
    uint8_t *bytes = realloc(stream->bytes, capacity + FL_RECORD_SLACK);
    if (!bytes) {
        stream->is_out_of_memory = true;
        return false;
    }
    stream->window.bytes = stream->bytes = bytes;
    stream->capacity = capacity;
    return true;
}

static size_t inflate_next(fl_chunk_stream *stream, uint8_t *out, uint32_t size)
{
    if (stream->file->compression != FL_ZSTD)
        return fl_inflate(&stream->inflater, out, size);
    size_t got = fl_zstd_inflate(&stream->zstd, &stream->inflater, out, size);
    stream->is_out_of_memory |= stream->zstd.is_out_of_memory;
    return got;
}

/* Whether the chunk could be made at least this long. */
static bool inflate_to(fl_chunk_stream *stream, uint64_t size)
{
    fl_window *window = &stream->window;
    if (size > window->to && (size <= stream->capacity || resize(stream, size + USUAL_OVERHANG)))
        window->size = window->to +=
            inflate_next(stream, stream->bytes + window->to, (uint32_t)(size - window->to));
    return window->to >= size;
}

static void fill_window(fl_window *window, uint64_t from, uint64_t to)
{
    fl_chunk_stream *stream = (fl_chunk_stream *)window;
    inflate_to(stream, to - from == 1 ? from + SMALLEST_STEP : to);
    window->is_broken |=
        window->to < to && (stream->is_out_of_memory || fl_inflater_fault(&stream->inflater));
}

fl_chunk_stream *fl_chunk_stream_create(const fl_container *container, fl_access_points *points,
                                        fl_object_user *user)
{
    fl_chunk_stream *stream = malloc(sizeof *stream + (fl_most_records(container) + 1) * sizeof(uint32_t));
    if (!stream)
        return NULL;
    memset(stream, 0, offsetof(fl_chunk_stream, inflater));
    stream->container = container;
    stream->points = points;
    stream->chunk = NOWHERE;
    stream->input = (fl_object_input){ user, .checks = container->has_checksums };
    stream->inflater.input = (fl_byte_input){ fl_object_input_read, &stream->input };
    return stream;
}

void fl_chunk_stream_lend(fl_chunk_stream *stream, fl_object_user *user)
{
    stream->input.user = user;
}

void fl_chunk_stream_free(fl_chunk_stream *stream)
{
    if (!stream)
        return;
    fl_zstd_free(&stream->zstd);
    free(stream->bytes);
    free(stream);
}

/* The bookmark was set `marked` bytes into the chunk that has ended at `end`, and `filled` were inflated. */
static void keep_point(fl_chunk_stream *stream, uint64_t marked, uint64_t end, uint64_t filled)
{
    if (end - marked > LONGEST_LEAD && filled == end) {
        fl_inflater_mark(&stream->inflater, &stream->point.bookmark);
        marked = end;
    }
    stream->point.lead = end - marked;
    if (marked <= end && stream->input.status == FL_OK && !stream->input.saw_change)
        fl_access_points_put(stream->points, stream->file, stream->chunk, &stream->point);
}

/* Hand over the chunk's records, and keep what lies beyond them unless it is the last. */
static fl_loaded_chunk *take_chunk(fl_chunk_stream *stream, const fl_boundaries *found)
{
    uint64_t end = found->starts[found->count], beyond = found->is_last ? 0 : stream->window.to - end;
    if (found->is_last)
        resize(stream, end);
    uint8_t *bytes = stream->bytes;
    stream->bytes = NULL;
    stream->capacity = 0;
    stream->window = (fl_window){ .size = beyond, .to = beyond };
    if (beyond > 0 && resize(stream, beyond))
        memcpy(stream->bytes, bytes + end, beyond);
    if (!stream->is_out_of_memory)
        return fl_loaded_chunk_create(bytes, found->count, found->starts);
    free(bytes);
    return NULL;
}

static fl_status read_next(fl_chunk_stream *stream, bool keeps_point, fl_loaded_chunk **out, fl_error *err)
{
    fl_window *window = &stream->window;
    window->fill = fill_window;
    window->is_first = stream->chunk == 0;
    keeps_point &= stream->file->compression != FL_ZSTD;
    if (inflate_to(stream, FL_CHUNK_BYTES) && keeps_point)
        fl_inflater_mark(&stream->inflater, &stream->point.bookmark);
    uint64_t marked = window->to;
    fl_boundaries found = fl_find_boundaries(stream->container, window, stream->starts);
    uint64_t filled = window->to;
    bool is_broken = window->is_broken;
    fl_loaded_chunk *loaded = *out = take_chunk(stream, &found);
    if (!loaded)
        return fl_fail(err, FL_ERR_NO_MEMORY, "out of memory inflating '%s'", stream->file->object->path);
    loaded->is_last = found.is_last;
    loaded->changed = stream->input.saw_change;
    loaded->fault = is_broken ? fl_phrase_of("%s", fl_inflater_fault(&stream->inflater)) : found.fault;
    stream->chunk = found.is_last ? NOWHERE : stream->chunk + 1;
    if (keeps_point && !found.is_last)
        keep_point(stream, marked, found.starts[found.count], filled);
    /* A failed store ends the job. An unreadable file matters only if records are lost by it. */
    fl_status status = stream->input.status;
    if (status == FL_OK || (status == FL_ERR_DATA && !is_broken))
        return FL_OK;
    return fl_read_error_as_fault(stream->file, status, &stream->input.cause, &loaded->fault, err);
}

/* Stand at `chunk`, or as near before it as is possible without inflating a whole one. */
static void approach(fl_chunk_stream *stream, const fl_record_file *file, int64_t chunk)
{
    bool is_on_the_way = stream->file == file && stream->chunk <= chunk;
    int64_t standing = is_on_the_way ? stream->chunk : 0;
    stream->file = file;
    stream->chunk = file->compression == FL_ZSTD
                        ? standing
                        : fl_access_points_find(stream->points, file, standing, chunk, &stream->point);
    if (is_on_the_way && stream->chunk == standing)
        return;
    stream->window = (fl_window){ .bytes = stream->bytes };
    stream->is_out_of_memory = stream->input.saw_change = false;
    stream->input.object = file->object;
    stream->input.status = FL_OK;
    uint64_t size = (uint64_t)file->object->stamp.size;
    if (file->compression == FL_ZSTD) {
        fl_zstd_start(&stream->zstd, &stream->inflater, size);
        return;
    }
    if (stream->chunk == 0)
        fl_inflater_start(&stream->inflater, file->compression, size);
    else
        fl_inflater_resume(&stream->inflater, &stream->point.bookmark, size);
    if (fl_object_is_remote(file->object))
        stream->inflater.step = REMOTE_STEP;
    for (uint64_t left = stream->chunk > 0 ? stream->point.lead : 0, got = 1; left > 0 && got > 0;
         left -= got)
        got = fl_inflate(&stream->inflater, stream->lead, (uint32_t)FL_MIN(left, LONGEST_LEAD));
}

static fl_status read_chunk(fl_chunk_stream *stream, int64_t chunk, bool is_new, fl_loaded_chunk **out,
                            fl_error *err)
{
    /* Chunks on the way have lost their access points, so these are kept anew. */
    while (stream->chunk < chunk) {
        if (stream->input.user->environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        fl_status status = read_next(stream, true, out, err);
        if (status != FL_OK)
            return status;
        if ((*out)->is_last) {
            (*out)->count = 0;
            return FL_OK;
        }
        fl_loaded_chunk_free(*out);
        *out = NULL;
    }
    return read_next(stream, is_new, out, err);
}

fl_byte_range fl_chunk_stream_extent(fl_access_points *points, const fl_chunk *chunk)
{
    fl_access_point *point = malloc(sizeof *point);
    if (!point)
        return (fl_byte_range){ 0 };
    int64_t first = fl_access_points_find(points, chunk->file, 0, chunk->number, point);
    uint64_t from = first > 0 ? point->bookmark.input_offset : 0;
    /* The format looks at the start of the next record, and an access point may lie before its chunk. */
    double beyond = USUAL_OVERHANG, inflated = (double)chunk->size * (double)(chunk->number + 1 - first);
    double size = inflated + beyond + (first > 0 ? (double)point->lead : 0);
    if (fl_access_points_find(points, chunk->file, chunk->number, chunk->number + 1, point) > chunk->number) {
        size = (double)(point->bookmark.input_offset - from);
        size += (beyond + (double)point->lead) * FL_MIN(1.25 * size / inflated, 1);
    }
    free(point);
    return (fl_byte_range){ from,
                            FL_MAX((uint64_t)size + REMOTE_STEP, first > 0 ? 0 : FL_LONGEST_GZIP_HEADER) };
}

fl_status fl_chunk_stream_read(fl_chunk_stream *stream, const fl_record_file *file, int64_t chunk,
                               fl_chunk_visit visit, fl_loaded_chunk **out, fl_error *err)
{
    *out = NULL;
    stream->input.is_in_order = visit != FL_CHUNK_AT_RANDOM;
    approach(stream, file, chunk);
    fl_status status = read_chunk(stream, chunk, visit == FL_CHUNK_FIRST_SEEN, out, err);
    if (status != FL_OK) {
        fl_loaded_chunk_free(*out);
        *out = NULL;
        stream->chunk = NOWHERE;
    }
    return status;
}
