#include "storage/tree/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <xxhash.h>

#include "base/names.h"

static int64_t find_bytes(const fl_folder_table *table, const char *name)
{
    for (uint64_t low = 0, high = table->header.folder_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        int order = strcmp(name, fl_table_path(table, &table->entries[middle]));
        if (order == 0)
            return (int64_t)middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return -1;
}

int64_t fl_table_find_folder(const fl_folder_table *table, const char *name)
{
    fl_name_room room;
    int64_t found = -1;
    for (fl_spelling each = FL_AS_WRITTEN; found < 0 && each < FL_SPELLINGS; each++)
        found = find_bytes(table, fl_spell(name, each, &room));
    return found;
}

static size_t entry_bytes(const fl_table_header *header)
{
    return (header->folder_count + header->file_count) * sizeof(fl_table_entry);
}

uint64_t fl_table_checksum(const fl_folder_table *table, uint64_t seed)
{
    seed = XXH3_64bits_withSeed(&table->header, sizeof table->header, seed);
    seed = XXH3_64bits_withSeed(table->entries, entry_bytes(&table->header), seed);
    return XXH3_64bits_withSeed(table->names, table->header.name_bytes, seed);
}

void fl_table_parts(const fl_folder_table *table, struct iovec parts[FL_TABLE_PARTS])
{
    parts[0] = (struct iovec){ (void *)&table->header, sizeof table->header };
    parts[1] = (struct iovec){ table->entries, entry_bytes(&table->header) };
    parts[2] = (struct iovec){ table->names, table->header.name_bytes };
}

/* A scan passes over hidden names, so none of its paths leads out of the root. */
static bool has_sound_entries(const fl_folder_table *table)
{
    const fl_table_header *header = &table->header;
    uint64_t folders = header->is_flat ? 1 : header->folder_count;
    if (table->names[header->name_bytes - 1] != '\0' || memmem(table->names, header->name_bytes, "/.", 2) ||
        header->unwanted.first_path >= header->name_bytes || header->strays.first_path >= header->name_bytes)
        return false;
    for (uint64_t i = 0; i < header->folder_count + header->file_count; i++) {
        const fl_table_entry *entry = &table->entries[i];
        if (entry->path >= header->name_bytes || (i >= header->folder_count && entry->folder >= folders))
            return false;
        char first = *fl_table_path(table, entry);
        if (first == '/' || first == '.')
            return false;
    }
    return true;
}

bool fl_table_has_size(const fl_table_header *header, size_t size)
{
    size_t most = size / sizeof(fl_table_entry);
    return header->folder_count <= most && header->file_count <= most && header->name_bytes <= size &&
           sizeof *header + entry_bytes(header) + header->name_bytes == size;
}

bool fl_table_adopt(fl_folder_table *table, void *mapping, size_t size)
{
    fl_table_header *header = mapping;
    if (size < sizeof *header || !fl_table_has_size(header, size) || header->name_bytes == 0)
        return false;
    const fl_folder_table stored = { *header, (fl_table_entry *)(header + 1),
                                     (char *)(header + 1) + entry_bytes(header), mapping, size };
    if (!has_sound_entries(&stored))
        return false;
    *table = stored;
    return true;
}

void fl_table_free(void *table)
{
    fl_folder_table *self = table;
    if (self->mapping) {
        munmap(self->mapping, self->mapped_bytes);
    } else {
        free(self->entries);
        free(self->names);
    }
    *self = (fl_folder_table){ 0 };
}
