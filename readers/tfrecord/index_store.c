/*
 * An index file is a header, then for each chunk its record count and size and, for a plain file, its
 * `starts`. The header's checksum is chained through all of these in that order.
 */
#include "readers/tfrecord/index_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <xxhash.h>

#define MAGIC "FLTFIDX"

typedef struct stored_header {
    char magic[8];
    uint64_t version, seed, chunks, checksum;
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

static stored_header header_of(const fl_chunk_list *list)
{
    uint64_t seed = fl_index_store_seed(list->file), checksum = seed;
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next) {
        stored_chunk stored = { chunk->count, chunk->size };
        checksum = XXH3_64bits_withSeed(&stored, sizeof stored, checksum);
        checksum =
            XXH3_64bits_withSeed(chunk->starts, fl_chunk_starts_size(list->file, chunk->count), checksum);
    }
    return (stored_header){ MAGIC, FL_INDEX_VERSION, seed, (uint64_t)list->chunks, checksum };
}

static bool read_chunks(FILE *stream, fl_chunk_list *list, uint32_t *starts)
{
    stored_header header;
    if (fread(&header, sizeof header, 1, stream) != 1 || header.seed != fl_index_store_seed(list->file))
        return false;
    for (uint64_t i = 0; i < header.chunks; i++) {
        stored_chunk stored;
        if (fread(&stored, sizeof stored, 1, stream) != 1 || stored.count > FL_MOST_CHUNK_RECORDS)
            return false;
        size_t size = fl_chunk_starts_size(list->file, stored.count);
        if (fread(starts, 1, size, stream) != size ||
            !fl_chunk_list_add(list, stored.count, stored.size, starts))
            return false;
    }
    stored_header expected = header_of(list);
    return memcmp(&header, &expected, sizeof header) == 0;
}

void fl_index_store_load(const fl_index_store *store, fl_chunk_list *list)
{
    char path[PATH_MAX];
    FILE *stream = fl_index_store_path(store, list->file, "index", path) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return;
    uint32_t *starts = malloc((FL_MOST_CHUNK_RECORDS + 1) * sizeof *starts);
    if (starts && read_chunks(stream, list, starts))
        list->is_complete = true;
    else
        fl_chunk_list_clear(list);
    free(starts);
    fclose(stream);
}

static bool write_chunks(int fd, const fl_chunk_list *list)
{
    FILE *stream = fdopen(fd, "wb");
    if (!stream) {
        close(fd);
        return false;
    }
    stored_header header = header_of(list);
    fwrite(&header, sizeof header, 1, stream);
    for (const fl_chunk *chunk = list->first; chunk; chunk = chunk->next) {
        fwrite(&(stored_chunk){ chunk->count, chunk->size }, sizeof(stored_chunk), 1, stream);
        fwrite(chunk->starts, 1, fl_chunk_starts_size(list->file, chunk->count), stream);
    }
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
