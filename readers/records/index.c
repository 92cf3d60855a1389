#include "readers/records/index.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/threads.h"
#include "readers/records/boundaries.h"
#include "storage/read_ahead.h"

enum {
    /* Of remote files that are counted side by side. */
    MOST_SCANS = 32,
    LEAD_IN_ALL = 32 << 20,
    LEAD_OF_LAST_CHUNK = 256 << 10
};

static void free_index(void *argument)
{
    fl_record_index *index = argument;
    fl_indexer_rest(&index->indexer);
    fl_access_points_free(&index->storage.points);
    for (int i = 0; i < index->listing.count; i++) {
        fl_indexer_save_progress(&index->storage, &index->lists[i]);
        fl_chunk_list_clear(&index->lists[i]);
    }
    fl_arena_free(&index->tables);
}

static fl_status find_compression(void *argument, int64_t number, fl_error *err)
{
    const fl_record_index *index = argument;
    return fl_indexer_find_compression(index->storage.container,
                                       &(fl_object_user){ index->storage.environment },
                                       &index->listing.files[number], err);
}

/* The first remote file stands for the others, since looking at each would take a request. */
static fl_status look_at_first_file(fl_record_index *index, fl_error *err)
{
    fl_record_storage *storage = &index->storage;
    const fl_container *container = storage->container;
    fl_record_file *files = index->listing.files;
    if (!container->measure)
        return FL_OK;
    fl_status status = find_compression(index, 0, err);
    for (int i = 1; i < index->listing.count; i++)
        files[i].compression = files->compression;
    if (status == FL_OK && container->borrow_index && files->compression == FL_UNCOMPRESSED)
        status = container->borrow_index(container, &index->indexer.user, index->lists, err);
    storage->lacks_indexes = !index->lists->is_complete;
    return status;
}

fl_status fl_record_index_create(const fl_container *container, fl_texts patterns,
                                 fl_environment *environment, fl_record_index **out, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    fl_record_files listing;
    fl_status status = fl_record_files_list(patterns, container->arranger, environment, &listing, err);
    if (status != FL_OK)
        return status;
    fl_record_index *index = fl_arena_new(arena, 1, sizeof *index);
    fl_chunk_list *lists = fl_arena_new(arena, (size_t)listing.count, sizeof *lists);
    pthread_mutex_t *locks = fl_arena_new(arena, (size_t)listing.count, sizeof(pthread_mutex_t));
    fl_chunk_cache *cache = fl_chunk_cache_join(environment);
    if (!index || !lists || !locks || !cache)
        return fl_fail_memory(err);
    fl_record_storage *storage = &index->storage;
    *index = (fl_record_index){
        .listing = listing,
        .storage = { environment, container,
                     fl_user_cache_find(container->name, FL_INDEX_VERSION, environment), .cache = cache },
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .lists = lists,
        .indexer = { storage, { environment } },
        .starts_locks = locks,
    };
    for (int i = 0; i < listing.count; i++) {
        lists[i].file = &listing.files[i];
        pthread_mutex_init(&locks[i], NULL);
    }
    *out = index;
    status = fl_arena_on_free(arena, free_index, index, err);
    if (status == FL_OK)
        status = listing.is_remote
                     ? look_at_first_file(index, err)
                     : fl_parallel_try(listing.threads, listing.count, find_compression, index, err);
    bool may_read_forwards = listing.is_remote && container->measure;
    for (int i = 0; i < listing.count; i++) {
        if (listing.files[i].compression != FL_UNCOMPRESSED)
            index->compressed_bytes += (uint64_t)listing.files[i].object->stamp.size;
        may_read_forwards |= fl_reads_forwards(&listing.files[i]);
    }
    fl_access_points_init(&storage->points, &storage->store, index->compressed_bytes);
    if (status == FL_OK && may_read_forwards &&
        !(storage->forward =
              fl_forward_streams_create(container, &storage->points, cache, listing.count, arena)))
        return fl_fail_memory(err);
    return status;
}

static fl_status publish(fl_record_index *index, fl_chunk *chunk, fl_error *err)
{
    if (chunk->is_published)
        return FL_OK;
    int64_t count = index->entry_count;
    if (count == index->capacity) {
        int64_t capacity = FL_MAX(2 * count, 64);
        fl_index_entry *entries = fl_arena_alloc(&index->tables, (size_t)capacity * sizeof *entries);
        if (!entries)
            return fl_fail_memory(err);
        if (count > 0)
            memcpy(entries, index->entries, (size_t)count * sizeof *entries);
        index->entries = entries;
        index->capacity = capacity;
    }
    chunk->first_row = index->rows;
    index->entries[count] = (fl_index_entry){ chunk->first_row, chunk };
    index->entry_count = count + 1;
    index->rows += chunk->count;
    chunk->is_published = true;
    return FL_OK;
}

/* Whether half of the data in blocks is in chunks that have at least `rows` records to FL_CHUNK_BYTES. */
static bool is_mostly_as_dense(const fl_record_index *index, uint64_t rows)
{
    int64_t balance = 0;
    for (int64_t i = 0; i < index->entry_count; i++) {
        const fl_chunk *chunk = index->entries[i].chunk;
        int64_t weight = chunk->is_block ? FL_MIN(chunk->size, FL_CHUNK_BYTES) : 0;
        balance += (uint64_t)chunk->count * FL_CHUNK_BYTES >= rows * chunk->size ? weight : -weight;
    }
    return balance >= 0;
}

/* Four chunks of the median density. */
int64_t fl_record_index_released_block_rows(const fl_record_index *index)
{
    uint64_t rows = 0;
    for (uint64_t step = FL_CHUNK_BYTES; step > 0; step /= 2)
        if (step <= fl_most_records(index->storage.container) && is_mostly_as_dense(index, rows + step))
            rows += step;
    return 4 * (int64_t)FL_MAX(rows, 1);
}

static fl_status grow(fl_record_index *index, int64_t wanted, fl_error *err)
{
    fl_status status = FL_OK;
    while (status == FL_OK && index->current < index->listing.count) {
        fl_chunk_list *list = &index->lists[index->current];
        fl_chunk *next = index->published ? index->published->next : list->first;
        if (next) {
            status = publish(index, next, err);
            index->published = status == FL_OK ? next : index->published;
        } else if (list->is_complete) {
            index->current++;
            index->published = NULL;
        } else if (index->rows < wanted) {
            status = fl_indexer_step(&index->indexer, list, err);
        } else {
            return FL_OK;
        }
    }
    if (status == FL_OK && !index->is_complete) {
        fl_indexer_rest(&index->indexer);
        index->is_complete = true;
    }
    return status;
}

typedef struct shared_work {
    fl_record_index *index;
    atomic_int next_file;
    uint64_t lead;
} shared_work;

/* After a failure the file is left to grow(), which tries again and reports it. */
static void index_files(void *argument, int64_t thread)
{
    shared_work *work = argument;
    fl_record_index *index = work->index;
    fl_indexer indexer = { &index->storage, { index->storage.environment }, .lead = work->lead };
    fl_status status = FL_OK;
    for (int file; status == FL_OK && (file = work->next_file++) < index->listing.count;)
        while (status == FL_OK && !index->lists[file].is_complete)
            status = fl_indexer_step(&indexer, &index->lists[file], NULL);
    fl_indexer_rest(&indexer);
}

static void index_all(fl_record_index *index)
{
    int most = index->storage.lacks_indexes ? MOST_SCANS : index->listing.threads;
    int threads = FL_MIN(most, index->listing.count - index->current);
    shared_work work = { index, index->current, LEAD_IN_ALL / (uint64_t)FL_MAX(threads, 1) };
    fl_parallel_for(threads, threads, index_files, &work);
}

fl_status fl_record_index_reach(fl_record_index *index, int64_t wanted, int64_t *count, fl_error *err)
{
    fl_status status = FL_OK;
    if (!index->is_complete && index->rows < wanted) {
        pthread_mutex_lock(&index->lock);
        if (wanted == FL_ENDLESS)
            index_all(index);
        status = grow(index, wanted, err);
        pthread_mutex_unlock(&index->lock);
    }
    int64_t rows = index->rows;
    *count = FL_MIN(wanted, rows);
    return status;
}

void fl_record_index_expect(const fl_record_index *index, int64_t rows, uint64_t bytes)
{
    const fl_chunk *first = fl_record_index_find(index, 0);
    uint64_t record = first->size / first->count;
    if (!first->is_block && !first->fault)
        fl_read_ahead_fetch(index->storage.environment, first->file->object, 0,
                            fl_round_up(FL_MIN((uint64_t)rows * record, bytes + record), FL_CHUNK_BYTES));
}

fl_chunk *fl_record_index_find(const fl_record_index *index, int64_t row)
{
    int64_t count = index->entry_count;
    const fl_index_entry *entry = index->entries;
    /* Without a branch, which a shuffle would mispredict at every step. */
    for (int64_t half; (half = count / 2) > 0; count -= half)
        entry += entry[half].first_row <= row ? half : 0;
    return entry->chunk;
}

fl_row_block fl_chunk_block_at(const fl_chunk *chunk, int64_t row)
{
    int64_t end = chunk->first_row + chunk->count;
    if (chunk->span_count == 0)
        return (fl_row_block){ end, FL_MAX(chunk->size, 1) };
    fl_row_block block = { row, 1 };
    const fl_byte_range *range = chunk->ranges + (row - chunk->first_row) * chunk->span_count;
    for (; block.end < end && block.bytes < FL_CHUNK_BYTES; block.end++)
        for (int i = 0; i < chunk->span_count; i++, range++)
            block.bytes += (int64_t)FL_MIN(range->size, FL_LONGEST_RECORD);
    return block;
}

/* Move a place that is at its chunk's end to the next chunk, if there is one. */
static fl_status enter_chunk(fl_record_index *index, fl_file_place *place, fl_error *err)
{
    fl_chunk_list *list = &index->lists[place->file];
    const fl_chunk *last = place->chunk;
    if (last && place->record < last->first_record + last->count)
        return FL_OK;
    fl_chunk *next;
    fl_status status = FL_OK;
    while (!(next = last ? last->next : list->first) && !list->is_complete && status == FL_OK)
        status = fl_indexer_step(&index->indexer, list, err);
    if (status == FL_OK && next)
        status = publish(index, next, err);
    if (status == FL_OK && next)
        place->chunk = next;
    return status;
}

fl_status fl_record_index_next_block(fl_record_index *index, fl_file_place *place, int64_t *first,
                                     fl_row_block *block, fl_error *err)
{
    pthread_mutex_lock(&index->lock);
    fl_status status = enter_chunk(index, place, err);
    pthread_mutex_unlock(&index->lock);
    const fl_chunk *chunk = place->chunk;
    *first = chunk ? chunk->first_row + place->record - chunk->first_record : 0;
    bool has_more = status == FL_OK && chunk && place->record < chunk->first_record + chunk->count;
    *block = has_more ? fl_chunk_block_at(chunk, *first) : (fl_row_block){ *first };
    place->record += block->end - *first;
    return status;
}

typedef struct scan {
    fl_record_index *index;
    const fl_file_place *places;
    int64_t bytes;
} scan;

/* How many of the bytes that are asked for have yet to be counted, or are beyond the file's end. */
static int64_t bytes_missing(const scan *self, int64_t number)
{
    const fl_chunk *chunk = self->places[number].chunk;
    const fl_chunk_list *list = &self->index->lists[self->places[number].file];
    return self->bytes - (int64_t)(list->bytes - (chunk ? chunk->offset + chunk->size : 0));
}

static bool is_scanned(const scan *self, int64_t number)
{
    return self->index->lists[self->places[number].file].is_complete || bytes_missing(self, number) <= 0;
}

static void scan_file(void *argument, int64_t number)
{
    const scan *self = argument;
    fl_record_index *index = self->index;
    fl_indexer indexer = { &index->storage, { index->storage.environment } };
    fl_status status = FL_OK;
    while (status == FL_OK && !is_scanned(self, number)) {
        indexer.lead = (uint64_t)FL_MAX(bytes_missing(self, number) - FL_CHUNK_BYTES, 0) + LEAD_OF_LAST_CHUNK;
        status = fl_indexer_step(&indexer, &index->lists[self->places[number].file], NULL);
    }
    fl_indexer_rest(&indexer);
}

int fl_record_index_scan(fl_record_index *index, const fl_file_place *places, int count, int64_t *bytes)
{
    scan work = { index, places, *bytes };
    pthread_mutex_lock(&index->lock);
    int threads = 0, ended = 0;
    for (int i = 0; i < count; i++)
        threads += !is_scanned(&work, i);
    if (threads > 0)
        fl_parallel_for(FL_MIN(index->listing.threads, threads), count, scan_file, &work);
    int64_t missing = 0;
    /* A format's own index tells no sizes to go by. */
    for (int i = 0; i < count && index->storage.container->measure; i++) {
        bool ends = index->lists[places[i].file].is_complete && bytes_missing(&work, i) > 0;
        ended += ends;
        missing += ends ? bytes_missing(&work, i) : 0;
    }
    pthread_mutex_unlock(&index->lock);
    *bytes = missing / FL_MAX(ended, 1);
    return ended;
}

fl_status fl_record_index_load_starts(fl_record_index *index, const fl_chunk *chunk, fl_error *err)
{
    ptrdiff_t file = chunk->file - index->listing.files;
    pthread_mutex_lock(&index->starts_locks[file]);
    fl_status status = fl_indexer_load_starts(&index->storage, &index->lists[file], err);
    pthread_mutex_unlock(&index->starts_locks[file]);
    return status;
}

void fl_record_index_describe(const fl_record_index *index, int64_t row, char *text, size_t capacity)
{
    if (row < 0 || row >= index->rows) {
        snprintf(text, capacity, "%s", index->listing.patterns);
        return;
    }
    const fl_chunk *chunk = fl_record_index_find(index, row);
    snprintf(text, capacity, "%s, record %" PRId64, chunk->file->object->path,
             chunk->first_record + row - chunk->first_row);
}
