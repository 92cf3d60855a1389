/* What a scan finds, without pointers, so that it can be saved or handed to another process. */
#pragma once

#include "base/files.h"

typedef struct fl_table_entry {
    fl_stamp stamp;                         /* Zero if it could not be examined. */
    uint64_t path : 64 - FL_INODE_TAG_BITS; /* From the root, as an offset into the names. */
    uint64_t inode : FL_INODE_TAG_BITS;     /* 0 in a manifest, which outlives the numbers of some mounts. */
    union {
        uint64_t folder;   /* The number of the root's folder that a file is in; 0 in a flat table. */
        uint64_t sort_key; /* While it is being sorted. */
    };
} fl_table_entry;

/* The size of a remote folder that holds any, such as an output's marks. Those have no stamp of their own. */
#define FL_HAS_HIDDEN_NAMES 1

/* Files that a scan has left out. */
typedef struct fl_table_note {
    uint64_t count, first_path;
} fl_table_note;

typedef struct fl_table_header {
    uint64_t folder_count, file_count, name_bytes;
    uint64_t is_flat; /* The files lie in the root itself. */
    fl_stamp root;
    fl_table_note unwanted, strays; /* With another extension; beside the folders. */
} fl_table_header;

/* Stored, its parts follow each other in this order. A zeroed table may be freed. */
typedef struct fl_folder_table {
    fl_table_header header;
    fl_table_entry *entries; /* The root's folders by name, and then the files by folder and path. */
    char *names;
    void *mapping; /* Holds the stored form. Without it, the entries and the names are from malloc(). */
    size_t mapped_bytes;
} fl_folder_table;

static inline const fl_table_entry *fl_table_files(const fl_folder_table *table)
{
    return table->entries + table->header.folder_count;
}

static inline const char *fl_table_path(const fl_folder_table *table, const fl_table_entry *entry)
{
    return table->names + entry->path;
}

/* The index of the root's folder of that name, in any spelling, or -1. */
int64_t fl_table_find_folder(const fl_folder_table *table, const char *name);

uint64_t fl_table_checksum(const fl_folder_table *table, uint64_t seed);

#define FL_TABLE_PARTS 3

/* Its stored form. */
void fl_table_parts(const fl_folder_table *table, struct iovec parts[FL_TABLE_PARTS]);

/* Whether a table with these counts takes `size` bytes when stored. */
bool fl_table_has_size(const fl_table_header *header, size_t size);

/* The table takes over the mapping, unless this returns false: the bytes are not a well-formed table. */
bool fl_table_adopt(fl_folder_table *table, void *mapping, size_t size);

/* Takes an fl_folder_table, and leaves it zeroed. */
void fl_table_free(void *table);

/* Bytewise by path, and in place, since a copy would double the memory. Each `folder` becomes 0. */
void fl_sort_by_path(fl_table_entry *entries, size_t count, const char *names);

/* By `folder`, which is below `folder_count`, and then by path. Returns false if memory runs out. */
bool fl_sort_by_folder(fl_table_entry *entries, size_t count, const char *names, size_t folder_count,
                       int threads);
