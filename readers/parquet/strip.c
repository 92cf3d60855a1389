#include "readers/parquet/strip.h"

#include <stdlib.h>

#include "storage/read_ahead.h"

enum {
    USUAL_HEADER = 256,
    HEADER_GROWTH = 16
};

/* A strip's pages so far. */
typedef struct scan {
    fl_parquet_reader *reader;
    fl_parquet_strip *strip;
    fl_arena arena;
    fl_parquet_location *pages, dictionary;
    int64_t count, rows;
    bool may_split_rows;
} scan;

fl_status fl_parquet_read(fl_parquet_reader *reader, fl_parquet_file *file, fl_byte_range range, void *bytes,
                          fl_error *err)
{
    const fl_object *object = file->listed->object;
    fl_read read = { bytes, range.offset, range.size };
    fl_status status = range.size > 0 ? fl_read_ahead_get(&reader->user, object, &read, false, err) : FL_OK;
    if (status == FL_OK && read.got < read.size)
        status = fl_fail(err, FL_ERR_DATA, "the file is truncated: it ends before a page does");
    if (status == FL_OK && fl_read_saw_change(&read, object))
        file->has_changed = true;
    reader->read_failed |= status != FL_OK;
    return status;
}

fl_status fl_parquet_fetch(fl_parquet_reader *reader, fl_parquet_file *file, fl_byte_range range,
                           fl_arena *arena, fl_span *bytes, fl_error *err)
{
    uint8_t *memory = fl_arena_alloc(arena, range.size);
    if (!memory)
        return fl_fail_memory(err);
    *bytes = (fl_span){ memory, memory + range.size };
    return fl_parquet_read(reader, file, range, memory, err);
}

fl_status fl_parquet_fetch_page(fl_parquet_reader *reader, const fl_parquet_strip *strip, fl_byte_range range,
                                fl_parquet_stored_page *stored, fl_error *err)
{
    *stored = (fl_parquet_stored_page){ &reader->buffers, strip->leaf, strip->chunk.codec };
    if (range.size > FL_PARQUET_LARGEST_PAGE + FL_PARQUET_LONGEST_HEADER)
        return fl_fail(err, FL_ERR_DATA, "a page is larger than the limit of 1 GiB");
    uint8_t *memory = fl_parquet_buffer(&reader->buffers, FL_PARQUET_READING, range.size);
    if (!memory)
        return fl_fail_memory(err);
    fl_span bytes = { memory, memory + range.size };
    fl_status status = fl_parquet_read(reader, strip->file, range, memory, err);
    if (status == FL_OK)
        status = fl_parquet_header_parse(bytes, &stored->header, err);
    if (status != FL_OK)
        return status;
    bytes.next += stored->header.size;
    return fl_take_bytes(&bytes, stored->header.stored_size, &stored->body)
               ? FL_OK
               : fl_fail(err, FL_ERR_DATA, "a page is longer than the file's index says");
}

static bool is_in_file(const fl_parquet_strip *strip, uint64_t offset, uint64_t size)
{
    return offset + size <= (uint64_t)strip->file->listed->object->stamp.size;
}

/* A damaged index is as good as none. */
static fl_status read_offset_index(scan *self, fl_error *err)
{
    const fl_parquet_strip *strip = self->strip;
    const fl_parquet_chunk *chunk = &strip->chunk;
    if (chunk->index_size == 0 || chunk->index_size > FL_PARQUET_LONGEST_FOOTER ||
        !is_in_file(strip, chunk->index_offset, chunk->index_size))
        return FL_OK;
    fl_span bytes;
    fl_status status =
        fl_parquet_fetch(self->reader, strip->file, (fl_byte_range){ chunk->index_offset, chunk->index_size },
                         &self->arena, &bytes, err);
    if (status == FL_OK)
        status =
            fl_parquet_index_parse(bytes, chunk, strip->rows, &self->arena, &self->pages, &self->count, err);
    if (self->count > 0) {
        self->dictionary =
            (fl_parquet_location){ chunk->offset, (uint32_t)(self->pages->offset - chunk->offset) };
        self->rows = strip->rows;
    }
    return status;
}

static fl_status read_header(scan *self, uint64_t offset, uint64_t end, fl_parquet_header *header,
                             fl_error *err)
{
    uint64_t most = FL_MIN(end - offset, FL_PARQUET_LONGEST_HEADER);
    for (uint64_t size = USUAL_HEADER;; size *= HEADER_GROWTH) {
        fl_span bytes;
        fl_arena_reset(&self->reader->scratch);
        fl_status status =
            fl_parquet_fetch(self->reader, self->strip->file, (fl_byte_range){ offset, FL_MIN(size, most) },
                             &self->reader->scratch, &bytes, err);
        if (status != FL_OK)
            return status;
        status = fl_parquet_header_parse(bytes, header, err);
        if (status == FL_OK && (uint64_t)header->size + header->stored_size > end - offset)
            return fl_fail(err, FL_ERR_DATA, "a page's header is damaged: it leads out of its row group");
        if (header->size > 0 || size >= most)
            return status;
    }
}

static fl_status add_page(scan *self, fl_parquet_location page, const fl_parquet_header *header,
                          bool trusts_headers, fl_error *err)
{
    const fl_parquet_strip *strip = self->strip;
    uint32_t rows = header->level_count;
    fl_status status = FL_OK;
    if (strip->leaf->leaf.depth > 0 && header->level_count == strip->chunk.level_count) {
        rows = strip->rows;
    } else if (strip->leaf->leaf.depth > 0 && header->type == FL_PARQUET_DATA_PAGE_2 && trusts_headers) {
        rows = header->row_count;
    } else if (strip->leaf->leaf.depth > 0) {
        fl_parquet_stored_page stored;
        status = fl_parquet_fetch_page(self->reader, strip, (fl_byte_range){ page.offset, page.size },
                                       &stored, err);
        if (status == FL_OK)
            status = fl_parquet_page_count_rows(&stored, &self->reader->scratch, &rows, err);
    }
    if (status != FL_OK)
        return status;
    if (!(self->pages = fl_arena_grow(&self->arena, self->pages, (size_t)self->count, sizeof page)))
        return fl_fail_memory(err);
    self->pages[self->count++] = page;
    self->rows += rows;
    return FL_OK;
}

static fl_status walk_headers(scan *self, bool trusts_headers, fl_error *err)
{
    const fl_parquet_chunk *chunk = &self->strip->chunk;
    uint64_t at = chunk->offset, end = at + chunk->size;
    self->count = self->rows = 0;
    self->may_split_rows = self->strip->leaf->leaf.depth > 0;
    fl_status status = FL_OK;
    for (int64_t levels = 0; status == FL_OK && at < end && levels < chunk->level_count;) {
        fl_parquet_header header;
        if (self->reader->user.environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        if ((status = read_header(self, at, end, &header, err)) != FL_OK)
            break;
        const fl_parquet_location page = { at, header.size + header.stored_size, self->rows };
        at += page.size;
        if (header.type == FL_PARQUET_DICTIONARY_PAGE && page.offset == chunk->offset) {
            self->dictionary = page;
        } else if ((header.type == FL_PARQUET_DATA_PAGE || header.type == FL_PARQUET_DATA_PAGE_2) &&
                   header.level_count > 0) {
            levels += header.level_count;
            status = add_page(self, page, &header, trusts_headers, err);
        }
    }
    return status;
}

static fl_status find_pages(scan *self, fl_error *err)
{
    const fl_parquet_strip *strip = self->strip;
    if (!is_in_file(strip, strip->chunk.offset, strip->chunk.size))
        return fl_fail(err, FL_ERR_DATA, "the footer puts its pages beyond the file's end");
    fl_status status = read_offset_index(self, err);
    if (status == FL_OK && self->count == 0)
        status = walk_headers(self, true, err);
    /* Some writers gave a page's values as its rows. */
    if (status == FL_OK && self->rows != strip->rows && self->may_split_rows)
        status = walk_headers(self, false, err);
    if (status != FL_OK && self->rows <= strip->rows)
        return status;
    if (self->rows == strip->rows)
        return FL_OK;
    /* Any page may be the wrong one, so no row is sure to be in its place. */
    self->count = self->rows = 0;
    return status != FL_OK
               ? status
               : fl_fail(err, FL_ERR_DATA, "its pages do not have as many rows as the footer says");
}

static fl_parquet_directory *make_directory(const scan *self, const char *fault)
{
    fl_parquet_directory *directory = malloc(sizeof *directory + strlen(fault) + 1);
    fl_parquet_entry *entries = calloc((size_t)self->count + 1, sizeof *entries);
    if (!directory || !entries) {
        free(directory);
        free(entries);
        return NULL;
    }
    for (int64_t i = 0; i <= self->count; i++) {
        const fl_parquet_location *page = i < self->count ? &self->pages[i] : &self->dictionary;
        entries[i].offset = page->offset;
        entries[i].size = page->size;
        entries[i].first_row = (uint32_t)page->first_row;
        entries[i].row_count =
            (uint32_t)((i + 1 < self->count ? page[1].first_row : self->rows) - page->first_row);
    }
    bool last_may_be_cut = *fault && self->may_split_rows && self->rows > 0;
    *directory = (fl_parquet_directory){ (uint32_t)self->count, entries,
                                         self->dictionary.size > 0 ? &entries[self->count] : NULL,
                                         self->may_split_rows, (uint32_t)(self->rows - last_may_be_cut) };
    memcpy(directory->fault, fault, strlen(fault) + 1);
    return directory;
}

fl_status fl_parquet_strip_open(fl_parquet_reader *reader, fl_parquet_strip *strip, fl_error *err)
{
    if (strip->directory)
        return FL_OK;
    fl_status status = FL_OK;
    pthread_mutex_t *lock = &strip->file->locks[(uintptr_t)strip / sizeof *strip % FL_PARQUET_LOCKS];
    pthread_mutex_lock(lock);
    if (!strip->directory) {
        scan self = { reader, strip };
        fl_error cause;
        reader->read_failed = false;
        status = find_pages(&self, &cause);
        if (status != FL_OK && (status != FL_ERR_DATA || reader->read_failed)) {
            status = fl_fail_with(err, status, &cause);
        } else {
            strip->directory = make_directory(&self, status == FL_OK ? "" : cause.message);
            status = strip->directory ? FL_OK : fl_fail_memory(err);
        }
        fl_arena_free(&self.arena);
    }
    pthread_mutex_unlock(lock);
    return status;
}

fl_parquet_entry *fl_parquet_directory_find(const fl_parquet_directory *directory, uint32_t row)
{
    fl_parquet_entry *entry = directory->pages;
    for (uint32_t count = directory->count, half; (half = count / 2) > 0; count -= half)
        entry += entry[half].first_row <= row ? half : 0;
    return entry;
}

void fl_parquet_strip_close(fl_parquet_strip *strip)
{
    fl_parquet_directory *directory = strip->directory;
    if (!directory)
        return;
    for (uint32_t i = 0; i <= directory->count; i++) {
        free(directory->pages[i].kept);
        free(directory->pages[i].fault);
    }
    free(directory->pages);
    free(directory);
}

void fl_parquet_reader_rest(fl_parquet_reader *reader)
{
    fl_object_user_rest(&reader->user);
    fl_arena_free(&reader->scratch);
    fl_parquet_buffers_free(&reader->buffers, 0);
}
