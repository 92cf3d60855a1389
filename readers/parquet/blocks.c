#include "readers/parquet/blocks.h"

enum {
    /* Decoded pages that a shuffle by rows may need at once. The chunk cache grows to hold that. */
    MOST_RESIDENT = 64 << 20,
    BYTES_PER_PAGE = 4096, /* What that cache counts on top. */

    /* The sizes from which strings are worth a read each. Each Snappy piece has 64 KiB. */
    LARGE_STRING = 8 << 10,
    SMALL_STRING = 1 << 10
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
        for (uint64_t i = 0; i < blocks; i++) {
            uint64_t first = strips->rows * i / blocks, end = strips->rows * (i + 1) / blocks;
            if (!fl_chunk_list_add_block(list, (uint32_t)(end - first), size,
                                         (fl_byte_range){ (uint64_t)group, first }))
                return fl_fail_memory(err);
        }
    }
    return file->fault ? fl_fail(err, FL_ERR_DATA, "%s", file->fault) : FL_OK;
}
