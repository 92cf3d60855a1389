#include "readers/parquet/cursor.h"

#include <stdlib.h>

#include "readers/parquet/outline_store.h"
#include "readers/table/cell.h"

enum {
    MOST_PAGES_AHEAD = 16,
    /* A worker keeps the memory that it decodes pages in, unless one was larger than this. */
    LARGEST_KEPT_BUFFER = 16 << 20
};

static fl_status hold(fl_parquet_cursor *self, fl_parquet_strip *strip, fl_parquet_entry *entry,
                      bool may_go_ahead, fl_error *err);

static fl_status check_page(const fl_parquet_directory *directory, const fl_parquet_entry *entry,
                            const fl_parquet_stored_page *stored, const fl_parquet_page *page, fl_error *err)
{
    bool may_start_in_row = directory->may_split_rows && entry > directory->pages;
    bool is_sound = entry == directory->dictionary
                        ? stored->header.type == FL_PARQUET_DICTIONARY_PAGE
                        : stored->header.type != FL_PARQUET_DICTIONARY_PAGE &&
                              page->row_count == entry->row_count &&
                              (may_start_in_row || fl_parquet_first_level(page, 0) == 0);
    return is_sound ? FL_OK : fl_fail(err, FL_ERR_DATA, "a page does not have the rows that it is stated to");
}

/* Into the reader's scratch and buffers. */
static fl_status decode(fl_parquet_cursor *self, fl_parquet_strip *strip, const fl_parquet_entry *entry,
                        fl_parquet_page *page, fl_error *err)
{
    fl_parquet_reader *reader = self->reader;
    const fl_parquet_directory *directory = strip->directory;
    fl_parquet_stored_page stored;
    fl_status status =
        fl_parquet_fetch_page(reader, strip, (fl_byte_range){ entry->offset, entry->size }, &stored, err);
    if (status == FL_OK && fl_parquet_needs_dictionary(&stored) && directory->dictionary &&
        entry != directory->dictionary) {
        /* The page's bytes must outlast the loading of its dictionary. */
        const fl_parquet_buffers own = reader->buffers;
        reader->buffers = (fl_parquet_buffers){ 0 };
        status = hold(self, strip, directory->dictionary, false, err);
        fl_parquet_buffers_free(&reader->buffers, 0);
        reader->buffers = own;
        stored.dictionary = self->dictionary.page;
    }
    if (status == FL_OK)
        status = fl_parquet_page_decode(&stored, &reader->scratch, page, err);
    if (status == FL_OK)
        status = check_page(directory, entry, &stored, page, err);
    return status == FL_OK && strip->is_outlined
               ? fl_parquet_page_outline(&stored, &reader->scratch, page, err)
               : status;
}

static fl_status keep(fl_parquet_reader *reader, const fl_parquet_strip *strip, fl_parquet_entry *entry,
                      const fl_parquet_page *page, fl_loaded_chunk **loaded, fl_error *err)
{
    uint8_t *memory;
    size_t size;
    fl_parquet_page *kept = fl_parquet_page_keep(page, &reader->buffers, &memory, &size);
    if (!kept)
        return fl_fail_memory(err);
    if (!strip->is_outlined || page->bytes) {
        /* To the chunk cache, the page is a record. */
        *loaded = fl_loaded_chunk_create(
            memory, 1, (const uint32_t[]){ (uint32_t)((uint8_t *)kept - memory), (uint32_t)size });
        return *loaded ? FL_OK : fl_fail_memory(err);
    }
    if (kept->cuts)
        fl_outline_save(&reader->storage->store, strip->file, entry, kept);
    entry->kept = kept;
    return FL_OK;
}

static fl_status set_fault(fl_parquet_entry *entry, const fl_error *cause, fl_error *err)
{
    entry->fault = strdup(cause->message);
    return entry->fault ? FL_OK : fl_fail_memory(err);
}

/* The entry has been claimed. Damage is no failure, and becomes its fault. `pin` is optional. */
static fl_status load(fl_parquet_cursor *self, fl_parquet_strip *strip, fl_parquet_entry *entry, fl_pin *pin,
                      fl_error *err)
{
    fl_parquet_reader *reader = self->reader;
    fl_loaded_chunk *loaded = NULL;
    fl_status status = FL_OK;
    if (strip->is_outlined && !entry->kept)
        entry->kept = fl_outline_load(&reader->storage->store, strip->file, entry);
    if (!entry->kept && !entry->fault) {
        fl_parquet_page page;
        fl_error cause;
        fl_arena_reset(&reader->scratch);
        reader->read_failed = false;
        status = decode(self, strip, entry, &page, &cause);
        if (status == FL_OK)
            status = keep(reader, strip, entry, &page, &loaded, err);
        else if (status != FL_ERR_DATA || reader->read_failed)
            status = fl_fail_with(err, status, &cause);
        else
            status = set_fault(entry, &cause, err);
        fl_parquet_buffers_free(&reader->buffers, LARGEST_KEPT_BUFFER);
    }
    entry->is_hinted = false;
    fl_chunk_cache_put(reader->storage->cache, &entry->slot, loaded, pin);
    return status;
}

/* The next dictionary, or the next data page. NULL at the file's end, or if anything is amiss. */
static fl_parquet_entry *entry_after(fl_parquet_reader *reader, fl_parquet_strip **strip,
                                     fl_parquet_entry *entry)
{
    const fl_parquet_directory *directory = (*strip)->directory;
    bool is_dictionary = entry == directory->dictionary;
    if (!is_dictionary && entry + 1 < directory->pages + directory->count)
        return entry + 1;
    if (!(*strip = (*strip)->next) || fl_parquet_strip_open(reader, *strip, NULL) != FL_OK)
        return NULL;
    directory = (*strip)->directory;
    return is_dictionary ? directory->dictionary : directory->count > 0 ? directory->pages : NULL;
}

/* Workers that read in order all want the same page, so those who would wait for it load later ones. */
static bool load_ahead(fl_parquet_cursor *self, fl_parquet_strip *strip, fl_parquet_entry *entry)
{
    fl_parquet_reader *reader = self->reader;
    int most = FL_MIN(reader->storage->environment->workers, MOST_PAGES_AHEAD);
    for (int i = 0; i < most && (entry = entry_after(reader, &strip, entry)); i++)
        if (!entry->kept && !entry->fault && fl_chunk_cache_claim(reader->storage->cache, &entry->slot))
            return load(self, strip, entry, NULL, NULL) == FL_OK;
    return false;
}

/* NULL when memory runs out. */
static fl_pin *take_pin(const fl_parquet_cursor *self, int which, fl_held_page *held)
{
    fl_parquet_pins *shared = self->pins;
    if (shared->holders[which])
        shared->holders[which]->page = NULL;
    shared->holders[which] = held;
    if (!shared->pins[which])
        shared->pins[which] = fl_chunk_cache_add_pin(self->reader->storage->cache);
    return shared->pins[which];
}

static fl_status hold(fl_parquet_cursor *self, fl_parquet_strip *strip, fl_parquet_entry *entry,
                      bool may_go_ahead, fl_error *err)
{
    const fl_parquet_directory *directory = strip->directory;
    fl_parquet_reader *reader = self->reader;
    fl_chunk_cache *cache = reader->storage->cache;
    bool is_dictionary = directory->dictionary && entry == directory->dictionary;
    fl_held_page *held = is_dictionary ? &self->dictionary : &self->data;
    if (held->entry == entry && held->page)
        return FL_OK;
    held->entry = NULL;
    fl_pin *pin = take_pin(self, is_dictionary, held);
    if (!pin)
        return fl_fail_memory(err);
    while (!(held->page = entry->kept)) {
        const fl_loaded_chunk *loaded = fl_chunk_cache_pin(pin, &entry->slot);
        if (loaded) {
            held->page = (const fl_parquet_page *)(loaded->bytes + loaded->starts[0]);
            break;
        }
        if (entry->fault)
            return fl_fail(err, FL_ERR_DATA, "%s", entry->fault);
        if (fl_chunk_cache_claim(cache, &entry->slot)) {
            fl_status status = load(self, strip, entry, pin, err);
            if (status != FL_OK)
                return status;
        } else if (!may_go_ahead || !load_ahead(self, strip, entry)) {
            fl_visit visit = FL_VISIT_BEGIN(reader->probe, reader->probe->profile->peer_wait);
            fl_chunk_cache_wait(cache, &entry->slot);
            fl_visit_end(reader->probe, visit);
        }
    }
    held->entry = entry;
    return FL_OK;
}

static fl_status move_to(fl_parquet_cursor *self, fl_parquet_strip *strip, fl_parquet_entry *entry,
                         fl_error *err)
{
    const fl_parquet_directory *directory = strip->directory;
    const fl_parquet_entry *last = self->data.entry;
    self->is_in_order =
        last &&
        (strip == self->strip ? entry == last + 1 : strip == self->strip->next && entry == directory->pages);
    self->strip = strip;
    self->first_row = entry->first_row;
    self->row_count = 0;
    uint32_t end = FL_MIN(entry->first_row + entry->row_count, directory->sound_rows);
    fl_status status = hold(self, strip, entry, self->is_in_order, err);
    if (status == FL_OK && self->first_row < end)
        self->row_count = end - self->first_row;
    return status;
}

fl_status fl_parquet_cursor_move(fl_parquet_cursor *cursor, fl_parquet_strip *strip, uint32_t row,
                                 fl_error *err)
{
    fl_status status = fl_parquet_strip_open(cursor->reader, strip, err);
    const fl_parquet_directory *directory = strip->directory;
    if (status != FL_OK)
        return status;
    return row < directory->sound_rows
               ? move_to(cursor, strip, fl_parquet_directory_find(directory, row), err)
               : fl_fail(err, FL_ERR_DATA, "%s", directory->fault);
}

bool fl_parquet_cursor_has_next(const fl_parquet_cursor *cursor)
{
    const fl_parquet_directory *directory = cursor->strip->directory;
    return cursor->data.entry + 1 < directory->pages + directory->count;
}

fl_status fl_parquet_cursor_continue(fl_parquet_cursor *cursor, fl_error *err)
{
    const fl_parquet_directory *directory = cursor->strip->directory;
    ptrdiff_t number = cursor->data.entry - directory->pages;
    return move_to(cursor, cursor->strip, &directory->pages[number + 1], err);
}

/* The first of the cuts around bytes `from` to `to` of a Snappy outline, and in `end` the last. */
static const fl_snappy_cut *cuts_around(const fl_parquet_page *page, uint32_t from, uint32_t to,
                                        const fl_snappy_cut **end)
{
    const fl_snappy_cut *first = page->cuts;
    for (uint32_t count = page->cut_count - 1, half; (half = count / 2) > 0; count -= half)
        first += first[half].inflated <= from ? half : 0;
    for (*end = first + 1; (*end)->inflated < to;)
        ++*end;
    return first;
}

fl_byte_range fl_parquet_stored_range(const fl_parquet_entry *entry, const fl_parquet_page *page,
                                      uint32_t from, uint32_t to)
{
    if (page->codec == FL_PARQUET_SNAPPY) {
        const fl_snappy_cut *end;
        from = cuts_around(page, from, to, &end)->stored;
        to = end->stored;
    }
    return (fl_byte_range){ entry->offset + page->stored_at + from, to - from };
}

static fl_status inflate_around(fl_parquet_cursor *self, const fl_held_page *held, uint32_t from, uint32_t to,
                                fl_error *err)
{
    const fl_snappy_cut *end, *first = cuts_around(held->page, from, to, &end);
    const fl_byte_range range = fl_parquet_stored_range(held->entry, held->page, from, to);
    size_t size = end->inflated - first->inflated;
    self->inflated_page = NULL;
    if (size > self->capacity || self->capacity > LARGEST_KEPT_BUFFER) {
        free(self->inflated);
        self->capacity = (self->inflated = malloc(size)) ? size : 0;
    }
    fl_arena_reset(&self->reader->scratch);
    uint8_t *stored = fl_arena_alloc(&self->reader->scratch, FL_SNAPPY_ROOM + range.size);
    if (!self->inflated || !stored)
        return fl_fail_memory(err);
    fl_status status = fl_parquet_read(self->reader, self->strip->file, range, stored + FL_SNAPPY_ROOM, err);
    if (status == FL_OK)
        status = fl_snappy_inflate_part(stored + FL_SNAPPY_ROOM, *first, *end, self->inflated, err);
    self->inflated_page = status == FL_OK ? held->page : NULL;
    self->inflated_from = first->inflated;
    self->inflated_to = end->inflated;
    return status;
}

static fl_status copy_string(fl_parquet_cursor *self, const fl_held_page *held, uint32_t number, uint8_t *out,
                             fl_error *err)
{
    const fl_parquet_page *page = held->page;
    uint32_t from = page->starts[number] + page->gap, to = page->starts[number + 1];
    if (from == to)
        return FL_OK;
    if (!page->cuts) {
        memcpy(out, page->bytes + from, to - from);
        return FL_OK;
    }
    if (page->codec == FL_PARQUET_UNCOMPRESSED)
        return fl_parquet_read(self->reader, self->strip->file,
                               fl_parquet_stored_range(held->entry, page, from, to), out, err);
    bool is_inflated = self->inflated_page == page && from >= self->inflated_from && to <= self->inflated_to;
    fl_status status = is_inflated ? FL_OK : inflate_around(self, held, from, to, err);
    if (status == FL_OK)
        memcpy(out, self->inflated + (from - self->inflated_from), to - from);
    return status;
}

fl_status fl_parquet_cursor_strings(fl_parquet_cursor *cursor, uint32_t first, uint32_t count,
                                    fl_arena *scratch, int64_t *offsets, const uint8_t **bytes, fl_error *err)
{
    const fl_parquet_directory *directory = cursor->strip->directory;
    const uint32_t *numbers = cursor->data.page->numbers;
    const fl_held_page *held = numbers ? &cursor->dictionary : &cursor->data;
    fl_status status = FL_OK;
    if (numbers && count > 0)
        status = directory->dictionary
                     ? hold(cursor, cursor->strip, directory->dictionary, cursor->is_in_order, err)
                     : fl_fail(err, FL_ERR_DATA, "its dictionary is missing");
    offsets[0] = 0;
    for (uint32_t i = 0; i < count && status == FL_OK; i++) {
        const fl_parquet_page *page = held->page;
        uint32_t number = numbers ? numbers[first + i] : first + i;
        if (number >= page->value_count)
            return fl_fail(err, FL_ERR_DATA, "a page's dictionary numbers are damaged");
        offsets[i + 1] = offsets[i] + (page->starts[number + 1] - page->starts[number] - page->gap);
    }
    if (status != FL_OK)
        return status;
    if (offsets[count] > FL_LARGEST_CELL)
        return fl_fail(err, FL_ERR_DATA, "its value is larger than the limit of 1 GiB");
    uint8_t *out = fl_arena_alloc(scratch, (size_t)offsets[count]);
    if (!(*bytes = out))
        return fl_fail_memory(err);
    for (uint32_t i = 0; i < count && status == FL_OK; i++)
        status = copy_string(cursor, held, numbers ? numbers[first + i] : first + i, out + offsets[i], err);
    return status;
}

void fl_parquet_cursor_free(fl_parquet_cursor *cursor)
{
    for (size_t i = 0; i < FL_COUNT_OF(cursor->pins->pins); i++)
        if (cursor->pins->pins[i])
            fl_chunk_cache_remove_pin(cursor->reader->storage->cache, cursor->pins->pins[i]);
    *cursor->pins = (fl_parquet_pins){ 0 };
    free(cursor->inflated);
}
