#include "readers/records/scan.h"

#include <stdlib.h>

#include "base/numbers.h"

/* After a record this long, reading only the next header is cheaper than reading through. */
#define LONG_RECORD (8 << 10)

typedef struct fl_plain_scan {
    uint8_t bytes[128 << 10];
    uint32_t starts[FL_MOST_CHUNK_RECORDS + 1];
} fl_plain_scan;

/* How one step of a scan ended. */
typedef struct outcome {
    bool is_last, changed;
    fl_phrase fault;
} outcome;

/* Walk the headers of one chunk. Gives 0 or an errno value. */
static int walk_headers(fl_plain_scan *scan, int fd, const fl_chunk_list *list, uint32_t *count,
                        fl_phrase *fault)
{
    uint64_t in_file = (uint64_t)list->file->stamp.size - list->bytes;
    uint32_t size = list->last ? list->last->size / list->last->count : 0;
    size_t read_from = 0, got = 0;
    for (uint32_t end = 0; end < FL_CHUNK_BYTES && end < in_file; scan->starts[++*count] = end += size) {
        uint64_t left = in_file - end;
        if (end + FL_FRAME_HEADER > read_from + got) {
            size_t useful = FL_MIN(sizeof scan->bytes, FL_CHUNK_BYTES + FL_FRAME_HEADER - end);
            size_t wanted = FL_MIN(size >= LONG_RECORD ? FL_FRAME_HEADER : useful, left);
            read_from = end;
            int error = fl_read_at(fd, scan->bytes, wanted, list->bytes + end, &got);
            if (error != 0)
                return error;
            if (got < FL_FRAME_HEADER)
                left = got;
        }
        const uint8_t *header = scan->bytes + (end - read_from);
        size = left >= FL_FRAME_HEADER ? fl_frame_size(header) : 0;
        if (size == 0 || size > left) {
            *fault = fl_frame_fault(header, left, list->bytes + end == 0);
            break;
        }
    }
    return 0;
}

static fl_status scan_plain(fl_scanner *scanner, fl_chunk_list *list, outcome *result, fl_error *err)
{
    if (!scanner->plain && !(scanner->plain = malloc(sizeof *scanner->plain)))
        return fl_fail_memory(err);
    uint32_t count = 0, *starts = scanner->plain->starts;
    starts[0] = 0;
    int fd, error = fl_file_user_open(&scanner->user, list->file, &fd);
    if (error == 0)
        error = walk_headers(scanner->plain, fd, list, &count, &result->fault);
    if (count > 0 && !fl_chunk_list_add(list, count, starts[count], starts))
        return fl_fail_memory(err);
    if (error != 0)
        return fl_read_error_as_fault(list->file, error, &result->fault, err);
    result->is_last = list->bytes == (uint64_t)list->file->stamp.size;
    result->changed = result->is_last && fl_record_file_changed(list->file, fd);
    return FL_OK;
}

static fl_status scan_compressed(fl_scanner *scanner, fl_chunk_list *list, outcome *result, fl_error *err)
{
    fl_record_storage *storage = scanner->storage;
    if (!scanner->stream)
        scanner->stream = fl_chunk_stream_create(&storage->points, storage->environment);
    if (!scanner->stream)
        return fl_fail_memory(err);
    fl_inflated *inflated;
    fl_status status =
        fl_chunk_stream_read(scanner->stream, &scanner->user, list->file, list->chunks, true, &inflated, err);
    if (status != FL_OK)
        return status;
    *result = (outcome){ inflated->is_last, inflated->changed, inflated->fault };
    uint32_t count = inflated->count;
    fl_chunk *chunk = count > 0 ? fl_chunk_list_add(list, count, inflated->starts[count], NULL) : NULL;
    if (chunk)
        fl_chunk_cache_put(&storage->cache, chunk, inflated, NULL);
    else
        fl_inflated_free(inflated);
    return chunk || count == 0 ? FL_OK : fl_fail_memory(err);
}

static fl_status scan_next(fl_scanner *scanner, fl_chunk_list *list, fl_error *err)
{
    fl_record_storage *storage = scanner->storage;
    if (storage->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (!scanner->user.pool)
        scanner->user = fl_file_user_start(&storage->open_files);
    outcome result = { 0 };
    fl_status status = list->file->compression == FL_UNCOMPRESSED
                           ? scan_plain(scanner, list, &result, err)
                           : scan_compressed(scanner, list, &result, err);
    if (status != FL_OK)
        return status;
    /* Such an index is not stored, since the fault may be a passing one. */
    if (result.fault.text[0])
        return fl_chunk_list_end_with_fault(list, result.fault.text) ? FL_OK : fl_fail_memory(err);
    list->is_complete = result.is_last;
    if (result.is_last && !result.changed)
        fl_index_store_save(&storage->store, list);
    return FL_OK;
}

fl_status fl_scan_more(fl_scanner *scanner, fl_chunk_list *list, fl_error *err)
{
    fl_record_storage *storage = scanner->storage;
    if (storage->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (list->file->stamp.size == 0)
        list->is_complete = true;
    else if (!list->first)
        fl_index_store_load(&storage->store, list);
    return list->is_complete ? FL_OK : scan_next(scanner, list, err);
}

/* For when the stored index has gone or is damaged. That also stores it anew. */
static fl_status scan_starts(fl_record_storage *storage, fl_chunk_list *list, uint32_t *starts, fl_error *err)
{
    fl_scanner scanner = { storage };
    fl_chunk_list fresh = { .file = list->file };
    fl_status status = FL_OK;
    while (status == FL_OK && !fresh.is_complete)
        status = scan_next(&scanner, &fresh, err);
    fl_scanner_rest(&scanner);
    const fl_chunk *known = list->first, *found = fresh.first;
    for (; known && found && !found->fault && found->count == known->count && found->size == known->size;
         starts += known->count + 1, known = known->next, found = found->next)
        memcpy(starts, found->tail, fl_chunk_starts_size(list->file, found->count));
    list->lost_starts = status == FL_OK && known;
    fl_chunk_list_clear(&fresh);
    return status;
}

fl_status fl_scan_starts(fl_record_storage *storage, fl_chunk_list *list, fl_error *err)
{
    if (list->late_starts || list->lost_starts)
        return FL_OK;
    uint32_t *starts = malloc((size_t)(list->records + list->chunks) * sizeof *starts);
    if (!starts)
        return fl_fail_memory(err);
    fl_status status = fl_index_store_load_starts(&storage->store, list, starts)
                           ? FL_OK
                           : scan_starts(storage, list, starts, err);
    if (status != FL_OK || list->lost_starts) {
        free(starts);
        return status;
    }
    list->late_starts = starts;
    for (fl_chunk *chunk = list->first; chunk; starts += chunk->count + 1, chunk = chunk->next)
        chunk->starts = starts;
    return FL_OK;
}

void fl_scanner_rest(fl_scanner *scanner)
{
    fl_file_user_rest(&scanner->user);
    free(scanner->stream);
    free(scanner->plain);
    scanner->stream = NULL;
    scanner->plain = NULL;
}
