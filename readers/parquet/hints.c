#include "readers/parquet/hints.h"

#include "readers/parquet/cursor.h"
#include "readers/parquet/outline_store.h"
#include "storage/read_ahead.h"

enum {
    /* A remote strip whose pages are not known is fetched whole, up to these sizes. Beyond them its pages are
     * found first, which takes one request with an offset index, and otherwise one for each page. */
    LARGEST_INDEXED_STRIP = 4 << 20,
    LARGEST_WHOLE_STRIP = 256 << 20,

    SMALL_DICTIONARY = 64 << 10
};

static void hint_at(const fl_parquet_reader *reader, const fl_parquet_strip *strip, uint64_t offset,
                    uint64_t size)
{
    fl_read_ahead_hint(reader->storage->environment, strip->file->listed->object, offset, size);
}

/* False unless the row's strings are read one by one, from places that are known. */
static bool hint_strings(const fl_parquet_reader *reader, const fl_parquet_strip *strip,
                         const fl_parquet_entry *entry, uint32_t row)
{
    const fl_parquet_page *page = entry->kept;
    if (!page)
        return false;
    const fl_parquet_entry *holder = page->numbers ? strip->directory->dictionary : entry;
    const fl_parquet_page *strings = holder ? holder->kept : NULL;
    if (!strings || !strings->cuts)
        return false;
    uint32_t end = fl_parquet_first_value(page, row - entry->first_row + 1);
    for (uint32_t i = fl_parquet_first_value(page, row - entry->first_row); i < end; i++) {
        uint32_t number = page->numbers ? page->numbers[i] : i;
        if (number >= strings->value_count)
            break;
        const fl_byte_range range = fl_parquet_stored_range(
            holder, strings, strings->starts[number] + strings->gap, strings->starts[number + 1]);
        hint_at(reader, strip, range.offset, range.size);
    }
    return true;
}

/* A page is hinted once, though many of its rows are. The outline of a large page is most likely stored. */
static void hint_nearby(const fl_parquet_reader *reader, const fl_parquet_strip *strip,
                        fl_parquet_entry *entry, uint32_t row)
{
    if (strip->is_outlined)
        hint_strings(reader, strip, entry, row);
    else if (!entry->slot.loaded && !atomic_exchange(&entry->is_hinted, true))
        hint_at(reader, strip, entry->offset, entry->size);
}

static void look_for_outline(const fl_parquet_reader *reader, const fl_parquet_strip *strip,
                             fl_parquet_entry *entry)
{
    fl_chunk_cache *cache = reader->storage->cache;
    if (!strip->is_outlined || entry->kept || atomic_exchange(&entry->is_hinted, true) ||
        !fl_chunk_cache_claim(cache, &entry->slot))
        return;
    if (!entry->kept)
        entry->kept = fl_outline_load(&reader->storage->store, strip->file, entry);
    fl_chunk_cache_put(cache, &entry->slot, NULL, NULL);
}

/* Once a dictionary is full, writers store the values themselves, which take more than its numbers do. */
static bool may_need_dictionary(const fl_parquet_strip *strip, const fl_parquet_entry *entry)
{
    const fl_parquet_entry *dictionary = strip->directory->dictionary;
    double levels = (double)strip->chunk.level_count * entry->row_count / strip->rows;
    return dictionary && (dictionary->size <= SMALL_DICTIONARY || entry == strip->directory->pages ||
                          entry->size < 3 * levels + 256);
}

/* Each row hints at its pages anew, so that they stay for it whether or not the chunk cache keeps them. */
static void hint_far_ahead(const fl_parquet_reader *reader, const fl_parquet_strip *strip,
                           fl_parquet_entry *entry, uint32_t row)
{
    const fl_parquet_directory *directory = strip->directory;
    look_for_outline(reader, strip, entry);
    if (!hint_strings(reader, strip, entry, row)) {
        hint_at(reader, strip, entry->offset, entry->size);
        if (may_need_dictionary(strip, entry))
            hint_at(reader, strip, directory->dictionary->offset, directory->dictionary->size);
    }
    bool may_go_on = directory->may_split_rows && row + 1 == entry->first_row + entry->row_count;
    if (may_go_on && entry + 1 < directory->pages + directory->count)
        hint_at(reader, strip, entry[1].offset, entry[1].size);
}

static void hint_unopened(fl_parquet_reader *reader, fl_parquet_strip *strip)
{
    const fl_parquet_chunk *chunk = &strip->chunk;
    if (chunk->size > (chunk->index_size > 0 ? LARGEST_INDEXED_STRIP : LARGEST_WHOLE_STRIP)) {
        /* The row's worker tries again, and reports a failure. */
        fl_status status = fl_parquet_strip_open(reader, strip, NULL);
        (void)status;
        return;
    }
    fl_make_block_room(reader->storage->environment, (int64_t)chunk->size);
    hint_at(reader, strip, chunk->offset, chunk->size);
    hint_at(reader, strip, chunk->index_offset, FL_MIN(chunk->index_size, FL_PARQUET_LONGEST_FOOTER));
}

void fl_parquet_hint(fl_parquet_reader *reader, fl_parquet_strip *strip, uint32_t row)
{
    bool is_scouting = fl_is_scouting();
    if (is_scouting != fl_object_is_remote(strip->file->listed->object))
        return;
    if (is_scouting && !strip->directory)
        hint_unopened(reader, strip);
    const fl_parquet_directory *directory = strip->directory;
    if (directory && row < directory->sound_rows)
        (is_scouting ? hint_far_ahead : hint_nearby)(reader, strip, fl_parquet_directory_find(directory, row),
                                                     row);
}
