/*
 * A Parquet file's outlines share one sparse file, which is a map of it at a small scale: each lies where its
 * page does. So processes add to it without a lock. An outline is stored packed, after a size and a checksum.
 */
#include "readers/parquet/outline_store.h"

#include <stdlib.h>

#include <xxhash.h>

#include "readers/records/index_store.h"

#define EXTENSION "outlines"

enum {
    SCALE = 128,
    FIRST_READ = 4096
};

typedef struct stored_outline {
    uint64_t checksum, size;
    fl_parquet_page page;
} stored_outline;

#define HEADER offsetof(stored_outline, page)

static uint64_t checksum_of(const stored_outline *stored, const fl_parquet_file *file,
                            const fl_parquet_entry *entry)
{
    fl_hash seed = { fl_index_store_seed(file->listed) };
    fl_hash_number(&seed, FL_OUTLINE_VERSION);
    fl_hash_number(&seed, (int64_t)entry->offset);
    return XXH3_64bits_withSeed(&stored->page, stored->size, seed.low);
}

fl_parquet_page *fl_outline_load(const fl_user_cache *cache, const fl_parquet_file *file,
                                 const fl_parquet_entry *entry)
{
    size_t room = entry->size / SCALE;
    for (size_t size = FL_MIN(room, FIRST_READ); size >= sizeof(stored_outline);) {
        stored_outline *stored = malloc(size);
        fl_read read = { stored, entry->offset / SCALE, size };
        bool is_there = stored && fl_user_cache_read(cache, file->listed->object, EXTENSION, &read) &&
                        read.got >= sizeof *stored && stored->size >= sizeof stored->page &&
                        stored->size <= room - HEADER;
        size_t whole = is_there ? HEADER + stored->size : 0;
        bool is_sound = is_there && whole <= read.got && stored->checksum == checksum_of(stored, file, entry);
        fl_parquet_page *page = is_sound ? malloc(stored->size) : NULL;
        if (page)
            fl_parquet_page_link(memcpy(page, &stored->page, stored->size));
        free(stored);
        if (whole <= size)
            return page;
        size = whole;
    }
    return NULL;
}

void fl_outline_save(const fl_user_cache *cache, const fl_parquet_file *file, const fl_parquet_entry *entry,
                     const fl_parquet_page *outline)
{
    size_t size = fl_parquet_packed_size(outline);
    stored_outline *stored =
        HEADER + size <= entry->size / SCALE && !file->has_changed ? malloc(HEADER + size) : NULL;
    if (!stored)
        return;
    stored->size = size;
    memcpy(&stored->page, outline, size);
    memset((void *)stored->page.parts, 0, sizeof stored->page.parts);
    stored->checksum = checksum_of(stored, file, entry);
    fl_user_cache_write_at(cache, file->listed->object, EXTENSION, stored, HEADER + size,
                           entry->offset / SCALE);
    free(stored);
}
