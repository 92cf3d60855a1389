/* Which chunk holds each row. It grows as far as it is asked to, while workers look up what it has. */
#pragma once

#include "model/source.h"
#include "readers/records/indexer.h"

typedef struct fl_index_entry {
    int64_t first_row;
    fl_chunk *chunk;
} fl_index_entry;

typedef struct fl_record_index {
    fl_record_files listing;
    fl_record_storage storage;
    uint64_t compressed_bytes;
    /*
     * Whether reads must look for a changed file, which doubles a shuffle's system calls. In a format with
     * checksums only a cache needs that, and a cache sets this by asking for the source's identity.
     */
    atomic_bool is_cached;

    /* Published in this order, and read without the lock. A full table is copied, and the old one kept. */
    fl_index_entry *_Atomic entries;
    _Atomic int64_t entry_count, rows;
    atomic_bool is_complete;

    pthread_mutex_t lock;
    fl_arena tables;
    int64_t capacity;
    fl_chunk_list *lists; /* By file. */
    int current;          /* The first file that is not wholly published. */
    fl_chunk *published;  /* Its last chunk that is. */
    fl_indexer indexer;

    pthread_mutex_t *starts_locks; /* By file. */
} fl_record_index;

/* Lists the files, and reads no record. The index lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_index_create(const fl_container *container, fl_texts patterns,
                                              fl_environment *environment, fl_record_index **out,
                                              fl_error *err);

static inline bool fl_record_index_has_blocks(const fl_record_index *index)
{
    return index->compressed_bytes > 0 || index->storage.container->load_block;
}

/* As a source's reach(). */
FL_NODISCARD fl_status fl_record_index_reach(fl_record_index *index, int64_t wanted, int64_t *count,
                                             fl_error *err);

/* The first row has been reached, and so many will be read, or so many bytes. Remote ones are fetched now. */
void fl_record_index_expect(const fl_record_index *index, int64_t rows, uint64_t bytes);

/* The chunk of a row that has been reached. */
fl_chunk *fl_record_index_find(const fl_record_index *index, int64_t row);

/* Of the chunk's rows from this one on: as many as make a block. */
fl_row_block fl_chunk_block_at(const fl_chunk *chunk, int64_t row);

/* As a source's. The index is complete. */
int64_t fl_record_index_released_block_rows(const fl_record_index *index);

/* As in fl_file_methods. A chunk that they meet is published at once, ahead of those in earlier files. */
FL_NODISCARD fl_status fl_record_index_next_block(fl_record_index *index, fl_file_place *place,
                                                  int64_t *first, fl_row_block *block, fl_error *err);
int fl_record_index_scan(fl_record_index *index, const fl_file_place *places, int count, int64_t *bytes);

/* For a plain chunk that has no `starts`. It still has none if its file has changed and its index is gone. */
FL_NODISCARD fl_status fl_record_index_load_starts(fl_record_index *index, const fl_chunk *chunk,
                                                   fl_error *err);

/* "PATH, record N". A row that has not been reached stands for the whole source. */
void fl_record_index_describe(const fl_record_index *index, int64_t row, char *text, size_t capacity);
