#include "readers/parquet/blocks.h"

#include "base/threads.h"

enum {
    /* Decoded pages that a shuffle by rows may need at once. The chunk cache grows to hold that. */
    MOST_RESIDENT = 64 << 20,
    BYTES_PER_PAGE = 4096, /* What that cache counts on top. */

    /* The sizes from which strings are worth a read each. Each Snappy piece has 64 KiB. */
    LARGE_STRING = 8 << 10,
    SMALL_STRING = 1 << 10,

    /* In a block whose pages' starts are not known, so that few are cut. */
    GUESSED_PAGES = 4,
    /* Fetching a smaller strip whole for each of its blocks costs less than finding its pages. */
    LARGE_REMOTE_STRIP = 1 << 20
};

static double decoded_size(const fl_parquet_strip *strip)
{
    const fl_leaf *leaf = &strip->leaf->leaf;
    double levels = (double)strip->chunk.level_count;
    bool has_nulls = strip->chunk.null_count != 0 && fl_parquet_top_level(strip->leaf) > 0;
    double values = leaf->kind == FL_LEAF_FIXED
                        ? levels * (double)fl_leaf_width(leaf) + (double)strip->chunk.dictionary_size
                        : levels * sizeof(uint32_t) + (double)strip->chunk.inflated_size;
    return values + levels * (has_nulls + (leaf->depth > 1)) +
           (double)strip->rows * sizeof(uint32_t) * (has_nulls + (leaf->depth > 0));
}

static bool is_worth_outlining(const fl_parquet_strip *strip, bool is_short_of_memory)
{
    const fl_parquet_chunk *chunk = &strip->chunk;
    if (strip->leaf->leaf.kind == FL_LEAF_FIXED || chunk->shares_prefixes || chunk->codec > FL_PARQUET_SNAPPY)
        return false;
    /* What Snappy could not shrink, as with photographs, is inflated as fast as it is copied. */
    bool is_cheap = chunk->size >= chunk->inflated_size / 4 * 3;
    return chunk->inflated_size / (uint64_t)chunk->level_count >=
           (is_short_of_memory && is_cheap ? SMALL_STRING : LARGE_STRING);
}

/* What must stay in memory of a group. Nothing, if its other pages cost less to read than one row's strings.
 */
static double outline_group(fl_parquet_strip *strips, int count, bool is_short_of_memory)
{
    double outlined = 0, others = 0, pages = 0;
    for (fl_parquet_strip *strip = strips; strip < strips + count; strip++) {
        strip->is_outlined = is_worth_outlining(strip, is_short_of_memory);
        outlined += strip->is_outlined ? (double)strip->chunk.inflated_size : 0;
        others += strip->is_outlined ? 0 : decoded_size(strip);
        pages +=
            strip->is_outlined ? 0 : FL_MAX(strip->chunk.data_pages, 1) + (strip->chunk.dictionary_size > 0);
    }
    return others * strips->rows <= outlined ? 0 : others + pages * BYTES_PER_PAGE;
}

static bool fits_in_memory(const fl_parquet_dataset *dataset, bool is_short_of_memory)
{
    double resident = 0;
    for (const fl_parquet_file *file = dataset->files; file < dataset->files + dataset->index->listing.count;
         file++)
        for (int64_t i = 0; i < file->group_count; i++)
            resident +=
                outline_group(fl_parquet_group(dataset, file, i), dataset->leaf_count, is_short_of_memory);
    return resident <= MOST_RESIDENT;
}

bool fl_parquet_choose_access(fl_parquet_dataset *dataset)
{
    dataset->has_cheap_rows = fits_in_memory(dataset, false) || fits_in_memory(dataset, true);
    for (const fl_parquet_file *file = dataset->files; file < dataset->files + dataset->index->listing.count;
         file++)
        for (int64_t i = 0; i < file->group_count * dataset->leaf_count; i++)
            dataset->has_outlines |= file->strips[i].is_outlined;
    return dataset->has_cheap_rows;
}

/* Where blocks are needed, it is not for the strips that are read by row. */
static bool shapes_blocks(const fl_parquet_dataset *dataset, const fl_parquet_strip *strip)
{
    return dataset->has_cheap_rows || !strip->is_outlined;
}

/* A strip whose values are mostly in its dictionary is as good as one page. */
static uint32_t pages_of(const fl_parquet_strip *strip)
{
    bool is_one =
        strip->leaf->leaf.kind != FL_LEAF_FIXED && strip->chunk.dictionary_size > strip->chunk.size / 2;
    return is_one ? 1 : FL_MIN(FL_MAX(strip->chunk.data_pages, 1), strip->rows);
}

/* As many as its largest strip has pages. */
static uint32_t count_blocks(const fl_parquet_dataset *dataset, const fl_parquet_strip *strips)
{
    const fl_parquet_strip *largest = NULL;
    for (const fl_parquet_strip *strip = strips; strip < strips + dataset->leaf_count; strip++)
        if (shapes_blocks(dataset, strip) && (!largest || decoded_size(strip) > decoded_size(largest)))
            largest = strip;
    /* A damaged count must not cost more memory than the file has bytes. */
    uint64_t most = (uint64_t)strips->file->listed->object->stamp.size / (uint64_t)strips->file->group_count;
    return largest ? (uint32_t)FL_MIN(pages_of(largest), most / sizeof(fl_chunk) + 1) : 1;
}

/* The footer does not say where pages start, so a block may need one more of each strip than its share. */
static uint32_t block_size(const fl_parquet_dataset *dataset, const fl_parquet_strip *strips, uint32_t blocks)
{
    double size = 1;
    for (const fl_parquet_strip *strip = strips; strip < strips + dataset->leaf_count; strip++) {
        double whole = decoded_size(strip);
        /* Numbers are looked up once, as their page is decoded. */
        uint64_t dictionary = strip->leaf->leaf.kind == FL_LEAF_FIXED ? 0 : strip->chunk.dictionary_size;
        double part = whole / blocks + whole / pages_of(strip) + (double)dictionary;
        size += shapes_blocks(dataset, strip) ? FL_MIN(whole, part) + BYTES_PER_PAGE : 0;
    }
    return (uint32_t)FL_MIN(size, UINT32_MAX);
}

fl_status fl_parquet_list_blocks(const fl_parquet_dataset *dataset, const fl_parquet_file *file,
                                 fl_chunk_list *list, fl_error *err)
{
    for (int64_t group = 0; group < file->group_count; group++) {
        const fl_parquet_strip *strips = fl_parquet_group(dataset, file, group);
        uint32_t blocks = count_blocks(dataset, strips), size = block_size(dataset, strips, blocks);
        if (dataset->leaf_count > FL_PARQUET_HELD_LEAVES)
            fl_make_block_room(dataset->index->storage.environment, size);
        for (uint64_t i = 0; i < blocks; i++) {
            uint64_t first = strips->rows * i / blocks, end = strips->rows * (i + 1) / blocks;
            if (!fl_chunk_list_add_block(list, (uint32_t)(end - first), size,
                                         (fl_byte_range){ (uint64_t)group, first }))
                return fl_fail_memory(err);
        }
    }
    return file->fault ? fl_fail(err, FL_ERR_DATA, "%s", file->fault) : FL_OK;
}

/* The one whose pages would cost most to read twice. NULL if none shapes blocks. */
static fl_parquet_strip *leader_of(const fl_parquet_dataset *dataset, const fl_parquet_strip *strips)
{
    const fl_parquet_strip *leader = NULL;
    for (const fl_parquet_strip *strip = strips; strip < strips + dataset->leaf_count; strip++)
        if (shapes_blocks(dataset, strip) &&
            (!leader || decoded_size(strip) / pages_of(strip) > decoded_size(leader) / pages_of(leader)))
            leader = strip;
    return (fl_parquet_strip *)leader;
}

/* Without an index, the rows in a page of lists may be known only by reading it. */
static bool has_pages_to_find(const fl_parquet_strip *strip)
{
    return strip && pages_of(strip) > 1 && (strip->leaf->leaf.depth == 0 || strip->chunk.index_size > 0);
}

typedef struct page_search {
    const fl_parquet_dataset *dataset;
    fl_parquet_strip **strips;
    size_t count;
} page_search;

static fl_status find_pages(void *argument, int64_t number, fl_error *err)
{
    const page_search *search = argument;
    fl_parquet_strip *strip = search->strips[number];
    fl_record_storage *storage = &search->dataset->index->storage;
    fl_parquet_reader reader = { storage, { storage->environment } };
    fl_status status = fl_parquet_strip_open(&reader, strip, err);
    fl_parquet_reader_rest(&reader);
    return fl_cannot("read", strip->file->listed->object->path, status, err);
}

static bool add_strips_of(page_search *search, fl_parquet_strip *group, fl_arena *arena)
{
    const fl_parquet_dataset *dataset = search->dataset;
    const fl_parquet_strip *leader = leader_of(dataset, group);
    for (fl_parquet_strip *strip = group; strip < group + dataset->leaf_count; strip++) {
        bool is_needed =
            strip == leader || (dataset->index->listing.is_remote && strip->chunk.size > LARGE_REMOTE_STRIP);
        if (!is_needed || !has_pages_to_find(strip))
            continue;
        if (!(search->strips =
                  fl_arena_grow(arena, (void *)search->strips, search->count, sizeof(fl_parquet_strip *))))
            return false;
        search->strips[search->count++] = strip;
    }
    return true;
}

fl_status fl_parquet_find_pages(fl_parquet_dataset *dataset, fl_error *err)
{
    if (dataset->has_found_pages)
        return FL_OK;
    const fl_record_files *listing = &dataset->index->listing;
    page_search search = { dataset };
    fl_arena arena = { 0 };
    bool has_memory = true;
    for (const fl_parquet_file *file = dataset->files; file < dataset->files + listing->count; file++)
        for (int64_t group = 0; group < file->group_count && has_memory; group++)
            has_memory = add_strips_of(&search, fl_parquet_group(dataset, file, group), &arena);
    fl_status status =
        has_memory ? fl_parallel_try(listing->threads, (int64_t)search.count, find_pages, &search, err)
                   : fl_fail_memory(err);
    fl_arena_free(&arena);
    dataset->has_found_pages = status == FL_OK;
    return status;
}

/* Of a strip's pages that so many rows lie in. Those of equal count are taken to start together. */
static double share_of(const fl_parquet_strip *strip, uint32_t rows, bool is_aligned, bool needs_dictionary)
{
    double whole = decoded_size(strip),
           part = whole * rows / strip->rows + (is_aligned ? 0 : whole / pages_of(strip));
    /* Numbers are looked up once, as their page is decoded. */
    if (needs_dictionary && strip->leaf->leaf.kind != FL_LEAF_FIXED)
        part += (double)strip->chunk.dictionary_size / (double)FL_MAX(strip->chunk.size, 1) * whole;
    return FL_MIN(whole, part) + BYTES_PER_PAGE;
}

fl_row_block fl_parquet_page_block(const fl_parquet_dataset *dataset, const fl_parquet_strip *strips,
                                   uint32_t row)
{
    fl_row_block group = { strips->rows, 1 };
    const fl_parquet_strip *leader = leader_of(dataset, strips);
    if (!leader)
        return group;
    bool is_exact = has_pages_to_find(leader) && row < leader->directory->sound_rows;
    const fl_parquet_entry *page = is_exact ? fl_parquet_directory_find(leader->directory, row) : NULL;
    uint32_t runs = (uint32_t)fl_divide_up(pages_of(leader), GUESSED_PAGES);
    uint32_t rows = page ? page->row_count : (uint32_t)fl_divide_up(strips->rows, runs);
    uint64_t first = page ? page->first_row : row - row % rows;
    /* Once a dictionary is full, writers store the values themselves, which take more than its numbers do. */
    bool has_own_values = page && page->size / rows > sizeof(uint32_t);
    double bytes = 1;
    for (const fl_parquet_strip *strip = strips; strip < strips + dataset->leaf_count; strip++)
        if (shapes_blocks(dataset, strip))
            bytes += share_of(strip, rows, page && pages_of(strip) == pages_of(leader),
                              strip != leader || !has_own_values);
    return (fl_row_block){ (int64_t)FL_MIN(first + rows, strips->rows), (int64_t)FL_MIN(bytes, UINT32_MAX) };
}
