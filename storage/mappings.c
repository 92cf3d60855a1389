#include "storage/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "storage/proof.h"

/* A smaller file is hashed in a few milliseconds, and is then known again after a `touch` or a copy. */
#define LEAST_FILE_BYTES (16 << 20)

static bool is_at_rest(const char *path, const struct stat *status, fl_hash *stamp)
{
    const fl_object file = { path, path, fl_stamp_of(status), .inode = fl_inode_tag(status) };
    *stamp = (fl_hash){ 0 };
    fl_object_hash(&file, false, FL_IDENTITY_CONTENT, stamp);
    fl_stamp_settle(file.stamp.version.status);
    return fl_object_is_proven(&file, &(fl_environment){ .began = fl_wall_time() });
}

int fl_file_is_at_rest(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && is_at_rest(path, &status, &(fl_hash){ 0 });
}

/* "START-END r--s OFFSET DEVICE INODE PATH" */
static bool read_mapping(char *line, fl_mapping *out)
{
    out->start = strtoull(line, &line, 16);
    out->end = strtoull(line + (*line != '\0'), &line, 16);
    if (out->end - out->start < LEAST_FILE_BYTES || strncmp(line, " r--", 4) != 0)
        return false;
    out->offset = strtoull(line + 5, &line, 16);
    char *inode = strchr(line + 1, ' '), *path = strchr(line, '/');
    if (!inode || !path)
        return false;
    path[strcspn(path, "\n")] = '\0';
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_ino == strtoull(inode, NULL, 10) && is_at_rest(path, &status, &out->file);
}

fl_mappings fl_mappings_find(fl_arena *arena)
{
    fl_mappings found = { 0 };
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    while (maps && getline(&line, &capacity, maps) > 0) {
        fl_mapping mapping;
        fl_mapping *items = read_mapping(line, &mapping)
                                ? fl_arena_grow(arena, found.items, (size_t)found.count, sizeof *items)
                                : NULL;
        if (items)
            (found.items = items)[found.count++] = mapping;
    }
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

static int compare_address(const void *address, const void *item)
{
    const fl_mapping *mapping = item;
    return ((uintptr_t)address >= mapping->end) - ((uintptr_t)address < mapping->start);
}

void fl_mappings_hash(const fl_mappings *mappings, const void *bytes, size_t size, fl_hash *hash)
{
    const fl_mapping *mapping = mappings->count > 0 ? bsearch(bytes, mappings->items, (size_t)mappings->count,
                                                              sizeof *mapping, compare_address)
                                                    : NULL;
    bool is_mapped = mapping && size <= mapping->end - (uintptr_t)bytes;
    fl_hash_number(hash, is_mapped);
    if (!is_mapped) {
        fl_hash_bytes(hash, bytes, size);
        return;
    }
    const uint64_t place[] = { mapping->file.low, mapping->file.high,
                               mapping->offset + ((uintptr_t)bytes - mapping->start), size };
    fl_hash_bytes(hash, place, sizeof place);
}
