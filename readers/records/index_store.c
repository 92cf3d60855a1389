/*
 * An index file is a header, each chunk's record count and size, and for a plain file each chunk's `starts`.
 * The header has a checksum for either part, chained through the chunks.
 */
#include "readers/records/index_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <xxhash.h>

#define MAGIC "FLTFIDX"

typedef struct stored_header {
    char magic[8];
    uint64_t version, seed, chunks, checksum, starts_checksum;
} stored_header;

typedef struct stored_chunk {
    uint32_t count, size;
} stored_chunk;

fl_index_store fl_index_store_find(fl_arena *arena)
{
    /* The XDG rules say to ignore a relative path. */
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && *cache == '/';
    if (!has_cache && (!home || *home != '/'))
        return (fl_index_store){ NULL };
    return (fl_index_store){ fl_arena_printf(arena, "%s%s/feedline/tfrecord-%d", has_cache ? cache : home,
                                             has_cache ? "" : "/.cache", FL_INDEX_VERSION) };
}

bool fl_index_store_path(const fl_index_store *store, const fl_record_file *file, const char *extension,
                         char path[PATH_MAX])
{
    fl_hash name = { 0 };
    fl_hash_text(&name, file->real_path);
    return store->folder && snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".%s", store->folder,
                                     name.high, name.low, extension) < PATH_MAX;
}

bool fl_index_store_make_folder(const fl_index_store *store)
{
    return fl_make_directories(store->folder, 0700) == 0;
}

uint64_t fl_index_store_seed(const fl_record_file *file)
{
    fl_hash hash = { 0 };
    fl_hash_text(&hash, file->real_path);
    fl_hash_bytes(&hash, &file->stamp, sizeof file->stamp);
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

/* NULL unless it is for this version of the file. */
static FILE *open_index(const fl_index_store *store, const fl_record_file *file, stored_header *header)
{
    char path[PATH_MAX];
    FILE *stream = fl_index_store_path(store, file, "index", path) ? fopen(path, "rbe") : NULL;
    if (!stream ||
        (fread(header, sizeof *header, 1, stream) == 1 && header->seed == fl_index_store_seed(file)))
        return stream;
    fclose(stream);
    return NULL;
}

void fl_index_store_load(const fl_index_store *store, fl_chunk_list *list)
{
    stored_header header;
    FILE *stream = open_index(store, list->file, &header);
    if (!stream)
        return;
    bool is_read = true;
    for (uint64_t i = 0; i < header.chunks && is_read; i++) {
        stored_chunk stored;
        is_read = fread(&stored, sizeof stored, 1, stream) == 1 && stored.count <= FL_MOST_CHUNK_RECORDS &&
                  fl_chunk_list_add(list, stored.count, stored.size, NULL);
    }
    if (is_read && belongs_to(&header, list, header.starts_checksum))
        list->is_complete = true;
    else
        fl_chunk_list_clear(list);
    fclose(stream);
}

bool fl_index_store_load_starts(const fl_index_store *store, const fl_chunk_list *list, uint32_t *starts)
{
    stored_header header;
    FILE *stream = open_index(store, list->file, &header);
    if (!stream)
        return false;
    size_t count = (size_t)(list->records + list->chunks);
    bool is_read = fseeko(stream, list->chunks * (off_t)sizeof(stored_chunk), SEEK_CUR) == 0 &&
                   fread(starts, sizeof *starts, count, stream) == count;
    fclose(stream);
    uint64_t checksum = header.seed;
    for (const fl_chunk *chunk = list->first; chunk && is_read;
         starts += chunk->count + 1, chunk = chunk->next)
        checksum = XXH3_64bits_withSeed(starts, fl_chunk_starts_size(list->file, chunk->count), checksum);
    return is_read && belongs_to(&header, list, checksum);
}

static bool write_chunks(int fd, const fl_chunk_list *list)
{
    FILE *stream = fdopen(fd, "wb");
    if (!stream) {
        close(fd);
        return false;
    }
    uint64_t checksum = fl_index_store_seed(list->file);
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next)
        checksum =
            XXH3_64bits_withSeed(chunk->tail, fl_chunk_starts_size(list->file, chunk->count), checksum);
    stored_header header = header_of(list, checksum);
    fwrite(&header, sizeof header, 1, stream);
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next)
        fwrite(&(stored_chunk){ chunk->count, chunk->size }, sizeof(stored_chunk), 1, stream);
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next)
        fwrite(chunk->tail, 1, fl_chunk_starts_size(list->file, chunk->count), stream);
    bool is_written = !ferror(stream);
    return fclose(stream) == 0 && is_written;
}

void fl_index_store_save(const fl_index_store *store, const fl_chunk_list *list)
{
    char path[PATH_MAX], temporary[PATH_MAX];
    if (!fl_index_store_path(store, list->file, "index", path) ||
        !fl_index_store_path(store, list->file, "XXXXXX", temporary) || !fl_index_store_make_folder(store))
        return;
    /* No fsync: what a power cut tears fails its checksum. */
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0 && (!write_chunks(fd, list) || rename(temporary, path) != 0))
        unlink(temporary);
}
