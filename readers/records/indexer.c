#include "readers/records/indexer.h"

#include <stdlib.h>
#include <string.h>

#include "readers/records/boundaries.h"
#include "storage/read_ahead.h"
#include "storage/remote/fetcher.h"

/* After a jump this long, reading only what the format asks for is cheaper than reading through. */
#define LONG_JUMP (8 << 10)

/* In remote files. */
#define SHORTEST_LEAD (UINT64_C(1) << 20)
#define LONGEST_LEAD (UINT64_C(16) << 20)
#define BYTES_WORTH_SAVING (UINT64_C(16) << 20)

typedef struct fl_plain_window {
    fl_window window; /* Its positions are offsets in the file. */
    const fl_record_file *file;
    fl_object_user *user;
    bool has_checksums;
    fl_status status;
    fl_error cause;
    uint8_t bytes[FL_LONGEST_PEEK];
    uint32_t starts[];
} fl_plain_window;

/* How one step ended. */
typedef struct outcome {
    bool is_last, changed;
    fl_phrase fault;
} outcome;

static void fill_window(fl_window *window, uint64_t from, uint64_t to)
{
    fl_plain_window *plain = (fl_plain_window *)window;
    if (from >= window->size || to - from > FL_LONGEST_PEEK)
        return;
    uint64_t size = from >= window->to + LONG_JUMP ? to - from : FL_LONGEST_PEEK;
    fl_read read = { plain->bytes, from, FL_MIN(size, window->size - from) };
    /* On slow storage it is the other way round, so the hint takes in the jump. */
    uint64_t hinted = from - window->to < FL_CHUNK_BYTES ? window->to : from;
    if (plain->user->lead == 0)
        fl_read_ahead_hint(plain->user->environment, plain->file->object, hinted, from + read.size - hinted);
    plain->status =
        fl_read_ahead_get(plain->user, plain->file->object, &read, plain->has_checksums, &plain->cause);
    window->is_broken |= plain->status != FL_OK;
    window->from = from;
    window->to = window->is_broken ? from : from + read.got;
}

static fl_status index_plain(fl_indexer *indexer, fl_chunk_list *list, outcome *result, fl_error *err)
{
    const fl_container *container = indexer->storage->container;
    fl_plain_window *plain = indexer->plain;
    if (!plain && !(plain = malloc(sizeof *plain + (fl_most_records(container) + 1) * sizeof(uint32_t))))
        return fl_fail_memory(err);
    fl_window *window = &plain->window;
    if (!indexer->plain || plain->file != list->file || window->start != list->bytes || window->is_broken)
        *window = (fl_window){ list->bytes == 0, list->bytes, (uint64_t)list->file->object->stamp.size,
                               plain->bytes,     list->bytes, list->bytes,
                               fill_window };
    indexer->plain = plain;
    plain->file = list->file;
    plain->user = &indexer->user;
    plain->has_checksums = container->has_checksums;
    fl_boundaries found = fl_find_boundaries(container, window, plain->starts);
    *result = (outcome){ found.is_last || window->start == window->size, .fault = found.fault };
    fl_status status = window->is_broken ? fl_read_error_as_fault(list->file, plain->status, &plain->cause,
                                                                  &result->fault, err)
                                         : FL_OK;
    if (status == FL_OK && found.count > 0 &&
        !fl_chunk_list_add(list, found.count, found.starts[found.count], found.starts))
        return fl_fail_memory(err);
    result->changed = status == FL_OK && result->is_last && indexer->user.lead == 0 &&
                      !fl_object_is_unchanged(list->file->object, indexer->user.environment);
    return status;
}

static fl_status inflate_next(fl_indexer *indexer, const fl_chunk_list *list, fl_loaded_chunk **out,
                              fl_error *err)
{
    fl_record_storage *storage = indexer->storage;
    if (fl_reads_forwards(list->file))
        return fl_forward_index(storage->forward, &indexer->user, list, out, err);
    if (!indexer->stream)
        indexer->stream = fl_chunk_stream_create(storage->container, &storage->points, &indexer->user);
    if (!indexer->stream)
        return fl_fail_memory(err);
    return fl_chunk_stream_read(indexer->stream, list->file, list->chunks, FL_CHUNK_FIRST_SEEN, out, err);
}

static fl_status index_compressed(fl_indexer *indexer, fl_chunk_list *list, outcome *result, fl_error *err)
{
    fl_record_storage *storage = indexer->storage;
    fl_loaded_chunk *loaded;
    fl_status status = inflate_next(indexer, list, &loaded, err);
    if (status != FL_OK)
        return status;
    *result = (outcome){ loaded->is_last, loaded->changed, loaded->fault };
    uint32_t count = loaded->count;
    fl_chunk *chunk = count > 0 ? fl_chunk_list_add(list, count, loaded->starts[count], NULL) : NULL;
    if (chunk)
        fl_chunk_cache_put(storage->cache, chunk, loaded, NULL);
    else
        fl_loaded_chunk_free(loaded);
    return chunk || count == 0 ? FL_OK : fl_fail_memory(err);
}

static void set_lead(fl_indexer *indexer, const fl_chunk_list *list)
{
    uint64_t grown = FL_MIN(FL_MAX(indexer->scanned / 4, SHORTEST_LEAD), LONGEST_LEAD);
    indexer->user.lead = !fl_object_is_remote(list->file->object) ? 0
                         : indexer->lead > 0                      ? indexer->lead
                                                                  : grown;
}

void fl_indexer_save_progress(const fl_record_storage *storage, fl_chunk_list *list)
{
    if (!list->is_complete && list->bytes > list->saved_bytes && fl_object_is_remote(list->file->object))
        fl_index_store_save(&storage->store, list);
    list->saved_bytes = list->bytes;
}

static void note_progress(fl_indexer *indexer, fl_chunk_list *list, uint64_t bytes)
{
    indexer->scanned += bytes;
    indexer->storage->environment->fetcher->scanned += (int64_t)bytes;
    if (list->bytes - list->saved_bytes >= FL_MAX(list->saved_bytes / 16, BYTES_WORTH_SAVING))
        fl_indexer_save_progress(indexer->storage, list);
}

static fl_status index_next(fl_indexer *indexer, fl_chunk_list *list, fl_error *err)
{
    fl_record_storage *storage = indexer->storage;
    if (storage->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    outcome result = { 0 };
    uint64_t before = list->bytes;
    set_lead(indexer, list);
    fl_status status = list->file->compression == FL_UNCOMPRESSED
                           ? index_plain(indexer, list, &result, err)
                           : index_compressed(indexer, list, &result, err);
    if (status != FL_OK)
        return status;
    /* Such an index is not stored, since the fault may be a passing one. */
    if (result.fault.text[0])
        return fl_chunk_list_end_with_fault(list, result.fault.text) ? FL_OK : fl_fail_memory(err);
    list->is_complete = result.is_last;
    if (result.is_last && !result.changed)
        fl_index_store_save(&storage->store, list);
    if (indexer->user.lead > 0)
        note_progress(indexer, list, list->bytes - before);
    return FL_OK;
}

static fl_status read_own_index(fl_indexer *indexer, fl_chunk_list *list, fl_error *err)
{
    const fl_container *container = indexer->storage->container;
    fl_error cause;
    set_lead(indexer, list);
    fl_status status = container->read_index(container, &indexer->user, list, &cause);
    if (status == FL_ERR_DATA && fl_chunk_list_end_with_fault(list, cause.message))
        return FL_OK;
    list->is_complete = status == FL_OK;
    if (list->is_complete)
        return FL_OK;
    fl_chunk_list_clear(list);
    return status == FL_ERR_DATA
               ? fl_fail_memory(err)
               : fl_fail(err, status, "cannot read '%s': %s", list->file->object->path, cause.message);
}

fl_status fl_indexer_find_compression(const fl_container *container, fl_object_user *user,
                                      fl_record_file *file, fl_error *err)
{
    uint8_t start[FL_START_BYTES];
    fl_read read = { start, 0, FL_MIN(sizeof start, (size_t)file->object->stamp.size) };
    /* A file that is about to be read through needs no request for this. */
    fl_status status =
        user->lead > 0 ? fl_read_ahead_get(user, file->object, &read, true, err)
                       : fl_read_once((fl_path){ user->environment, file->object->real_path }, &read, err);
    if (status == FL_OK && container->measure)
        file->compression =
            (container->compression_of ? container->compression_of : fl_compression_of)(start, read.got);
    file->knows_compression = status == FL_OK;
    return fl_cannot("read", file->object->path, status, err);
}

/* An index that is found also tells the file's compression. */
static void load_stored(const fl_record_storage *storage, fl_chunk_list *list)
{
    fl_record_file *file = list->file;
    for (fl_compression tried = FL_UNCOMPRESSED; tried <= FL_ZSTD && !list->first && !list->is_complete;
         tried++) {
        if (!file->knows_compression)
            file->compression = tried;
        if (file->compression == tried)
            fl_index_store_load(&storage->store, list);
    }
    if (list->first || list->is_complete)
        file->knows_compression = true;
}

/* For a file with framing that has no chunk yet: whatever is known without reading through it. */
static fl_status begin_file(fl_indexer *indexer, fl_chunk_list *list, fl_error *err)
{
    const fl_record_storage *storage = indexer->storage;
    const fl_container *container = storage->container;
    load_stored(storage, list);
    if (list->first || list->is_complete)
        return FL_OK;
    bool may_borrow = container->borrow_index && !storage->lacks_indexes;
    if (may_borrow)
        indexer->user.lead = 0;
    else
        set_lead(indexer, list);
    fl_status status = list->file->knows_compression
                           ? FL_OK
                           : fl_indexer_find_compression(container, &indexer->user, list->file, err);
    if (status != FL_OK || !may_borrow || list->file->compression != FL_UNCOMPRESSED)
        return status;
    status = container->borrow_index(container, &indexer->user, list, err);
    if (status == FL_OK && list->is_complete && fl_object_is_remote(list->file->object))
        fl_index_store_save(&storage->store, list);
    return status;
}

fl_status fl_indexer_step(fl_indexer *indexer, fl_chunk_list *list, fl_error *err)
{
    fl_record_storage *storage = indexer->storage;
    if (storage->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (list->file->object->stamp.size == 0 && !storage->container->is_never_empty) {
        list->is_complete = true;
        return FL_OK;
    }
    if (storage->container->read_index)
        return read_own_index(indexer, list, err);
    if (list->first)
        return index_next(indexer, list, err);
    fl_status status = begin_file(indexer, list, err);
    return status != FL_OK || list->is_complete || list->first ? status : index_next(indexer, list, err);
}

/* For when the stored index has gone or is damaged. That also stores it anew. */
static fl_status find_starts(fl_record_storage *storage, fl_chunk_list *list, uint32_t *starts, fl_error *err)
{
    fl_indexer indexer = { storage, { storage->environment } };
    fl_chunk_list fresh = { .file = list->file };
    fl_status status = FL_OK;
    while (status == FL_OK && !fresh.is_complete)
        status = index_next(&indexer, &fresh, err);
    fl_indexer_rest(&indexer);
    const fl_chunk *known = list->first, *found = fresh.first;
    for (; known && found && !found->fault && found->count == known->count && found->size == known->size;
         starts += known->count + 1, known = known->next, found = found->next)
        memcpy(starts, found->starts, fl_chunk_starts_size(found));
    list->lost_starts = status == FL_OK && known;
    fl_chunk_list_clear(&fresh);
    return status;
}

fl_status fl_indexer_load_starts(fl_record_storage *storage, fl_chunk_list *list, fl_error *err)
{
    if (list->late_starts || list->lost_starts)
        return FL_OK;
    uint32_t *starts = malloc((size_t)(list->records + list->chunks) * sizeof *starts);
    if (!starts)
        return fl_fail_memory(err);
    fl_status status = fl_index_store_load_starts(&storage->store, list, starts)
                           ? FL_OK
                           : find_starts(storage, list, starts, err);
    if (status != FL_OK || list->lost_starts) {
        free(starts);
        return status;
    }
    list->late_starts = starts;
    for (fl_chunk *chunk = list->first; chunk; starts += chunk->count + 1, chunk = chunk->next)
        chunk->starts = starts;
    return FL_OK;
}

void fl_indexer_rest(fl_indexer *indexer)
{
    fl_object_user_rest(&indexer->user);
    fl_chunk_stream_free(indexer->stream);
    free(indexer->plain);
    indexer->stream = NULL;
    indexer->plain = NULL;
}
