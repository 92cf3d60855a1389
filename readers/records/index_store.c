/*
 * An index file is a header, each chunk's record count and size, and for a plain file each chunk's `starts`.
 * The header has a checksum for either part, chained through the chunks.
 */
#include "readers/records/index_store.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "storage/read_ahead.h"

#define MAGIC "FLTFIDX"
#define CHUNKS_PER_READ 4096

/* The extensions. The second holds the first chunks of a remote file, until it has been counted to its end.
 */
#define WHOLE "index"
#define BEGUN "begun"

typedef struct stored_header {
    char magic[8];
    uint64_t version, seed, chunks, checksum, starts_checksum;
} stored_header;

typedef struct stored_chunk {
    uint32_t count, size;
} stored_chunk;

uint64_t fl_index_store_seed(const fl_record_file *file)
{
    fl_hash hash = { 0 };
    fl_object_hash(file->object, false, FL_IDENTITY_STAMPS, &hash);
    fl_hash_number(&hash, file->compression);
    return hash.low;
}

static stored_header header_of(const fl_chunk_list *list, uint64_t starts_checksum)
{
    uint64_t seed = fl_index_store_seed(list->file), checksum = seed;
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next)
        checksum = XXH3_64bits_withSeed(&(stored_chunk){ chunk->count, chunk->size }, sizeof(stored_chunk),
                                        checksum);
    return (
        stored_header){ MAGIC, FL_INDEX_VERSION, seed, (uint64_t)list->chunks, checksum, starts_checksum };
}

static bool belongs_to(const stored_header *header, const fl_chunk_list *list, uint64_t starts_checksum)
{
    stored_header expected = header_of(list, starts_checksum);
    return memcmp(header, &expected, sizeof expected) == 0;
}

static bool read_part(const fl_user_cache *cache, const char *extension, const fl_chunk_list *list,
                      void *bytes, size_t size, uint64_t offset)
{
    fl_read read = { bytes, offset, size };
    return fl_user_cache_read(cache, list->file->object, extension, &read) && read.got == size;
}

static void load_chunks(const fl_user_cache *cache, const char *extension, fl_chunk_list *list)
{
    stored_header header;
    stored_chunk stored[CHUNKS_PER_READ];
    bool is_read = read_part(cache, extension, list, &header, sizeof header, 0) &&
                   header.seed == fl_index_store_seed(list->file);
    for (uint64_t i = 0; is_read && i < header.chunks; i++) {
        const stored_chunk *next = &stored[i % CHUNKS_PER_READ];
        if (next == stored)
            is_read = read_part(cache, extension, list, stored,
                                FL_MIN(header.chunks - i, CHUNKS_PER_READ) * sizeof *stored,
                                sizeof header + i * sizeof *stored);
        is_read = is_read && next->count <= FL_CHUNK_BYTES &&
                  fl_chunk_list_add(list, next->count, next->size, NULL);
    }
    if (is_read && belongs_to(&header, list, header.starts_checksum))
        list->is_complete = true;
    else
        fl_chunk_list_clear(list);
}

/* `starts` has those of all the chunks. */
static uint64_t checksum_of_starts(const fl_chunk_list *list, const char *starts)
{
    uint64_t checksum = fl_index_store_seed(list->file);
    for (const fl_chunk *chunk = list->first; chunk;
         starts += fl_chunk_starts_size(chunk), chunk = chunk->next)
        checksum = XXH3_64bits_withSeed(starts, fl_chunk_starts_size(chunk), checksum);
    return checksum;
}

static size_t starts_offset(const fl_chunk_list *list)
{
    return sizeof(stored_header) + (size_t)list->chunks * sizeof(stored_chunk);
}

static size_t starts_size(const fl_chunk_list *list)
{
    return list->file->compression == FL_UNCOMPRESSED
               ? (size_t)(list->records + list->chunks) * sizeof(uint32_t)
               : 0;
}

static bool load_starts(const fl_user_cache *cache, const char *extension, const fl_chunk_list *list,
                        uint32_t *starts)
{
    stored_header header;
    return read_part(cache, extension, list, &header, sizeof header, 0) &&
           read_part(cache, extension, list, starts, starts_size(list), starts_offset(list)) &&
           belongs_to(&header, list, checksum_of_starts(list, (const char *)starts));
}

bool fl_index_store_load_starts(const fl_user_cache *cache, const fl_chunk_list *list, uint32_t *starts)
{
    return load_starts(cache, WHOLE, list, starts);
}

/* Its chunks get their `starts` at once, like those that will follow them. */
static void load_begun(const fl_user_cache *cache, fl_chunk_list *list)
{
    fl_chunk_list stored = { .file = list->file };
    load_chunks(cache, BEGUN, &stored);
    uint32_t *starts = stored.first ? malloc(starts_size(&stored) + 1) : NULL;
    const uint32_t *next = starts;
    bool is_sound = starts && load_starts(cache, BEGUN, &stored, starts);
    for (const fl_chunk *chunk = stored.first; chunk && is_sound; chunk = chunk->next) {
        is_sound = fl_chunk_list_add(list, chunk->count, chunk->size, next);
        next += fl_chunk_starts_size(chunk) / sizeof *next;
    }
    if (!is_sound)
        fl_chunk_list_clear(list);
    list->saved_bytes = list->bytes;
    fl_chunk_list_clear(&stored);
    free(starts);
}

void fl_index_store_load(const fl_user_cache *cache, fl_chunk_list *list)
{
    load_chunks(cache, WHOLE, list);
    if (!list->is_complete && fl_object_is_remote(list->file->object))
        load_begun(cache, list);
}

void fl_index_store_save(const fl_user_cache *cache, const fl_chunk_list *list)
{
    size_t size = starts_offset(list) + starts_size(list);
    stored_header *header = malloc(size);
    if (!header)
        return;
    stored_chunk *stored = (stored_chunk *)(header + 1);
    char *starts = (char *)header + starts_offset(list), *next = starts;
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next) {
        *stored++ = (stored_chunk){ chunk->count, chunk->size };
        next = mempcpy(next, chunk->ranges, fl_chunk_starts_size(chunk));
    }
    *header = header_of(list, checksum_of_starts(list, starts));
    fl_user_cache_put(cache, list->file->object, list->is_complete ? WHOLE : BEGUN, header, size);
    if (list->is_complete && list->saved_bytes > 0)
        fl_user_cache_remove(cache, list->file->object, BEGUN);
    free(header);
}
